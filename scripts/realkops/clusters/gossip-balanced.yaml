# Gossip, with a load balancer and a bastion. The name is long enough for kOps to cut those of the roles.
name: gossip-with-a-load-balancer-and-a-name-that-does-not-fit.k8s.local
spec:
  dnsZone: ""
  subnets:
    - {name: main, type: Private, zone: us-east-1a, cidr: 10.60.64.0/18}
    - {name: utility, type: Utility, zone: us-east-1a, cidr: 10.60.0.0/24}
  topology: {dns: {type: Public}}
groups:
  bastions: {role: Bastion, subnets: [utility]}
