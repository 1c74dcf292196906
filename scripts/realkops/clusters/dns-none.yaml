# No DNS: nodes reach the control plane through its load balancer.
name: none.example.com
spec:
  dnsZone: ""
  networking: {cilium: {}}
  subnets:
    - {name: main, type: Private, zone: us-east-1a, cidr: 10.60.64.0/18}
    - {name: utility, type: Utility, zone: us-east-1a, cidr: 10.60.0.0/24}
  topology: {dns: {type: None}}
groups:
  bastions: {role: Bastion, subnets: [utility]}
