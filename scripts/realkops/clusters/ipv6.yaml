# IPv6, with a dual-stack bastion.
name: ipv6.example.com
spec:
  cloudControllerManager: {}
  kubernetesApiAccess: [192.0.2.0/24, "2001:db8::/32"]
  networking: {calico: {}}
  nonMasqueradeCIDR: ::/0
  sshAccess: [192.0.2.0/24, "2001:db8::/32"]
  subnets:
    - {name: main, type: DualStack, zone: us-east-1a, cidr: 10.60.64.0/18, ipv6CIDR: /64#1}
    - {name: ipv6-only, type: Private, zone: us-east-1a, ipv6CIDR: /64#2}
    - {name: utility, type: Utility, zone: us-east-1a, cidr: 10.60.0.0/24, ipv6CIDR: /64#3}
  topology:
    bastion: {bastionPublicName: ssh.ipv6.example.com}
    dns: {type: Private}
groups:
  bastions: {role: Bastion, subnets: [utility]}
