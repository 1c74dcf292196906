# Gossip, without a load balancer.
name: gossip.k8s.local
spec:
  api: {dns: {}}
  dnsZone: ""
  networking: {calico: {}}
  topology: {dns: {type: Public}}
