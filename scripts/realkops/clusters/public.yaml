# Public topology: no bastion, and no load balancer.
name: public.example.com
spec:
  api: {dns: {}}
