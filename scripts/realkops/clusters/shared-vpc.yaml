# The owner's VPC and subnets, with security groups that override and add to kOps's.
name: shared.example.com
spec:
  api:
    loadBalancer: {class: Network, type: Public, additionalSecurityGroups: ["${security-group vpn}"]}
  networkID: ${vpc}
  subnets:
    - {name: main, type: Private, zone: us-east-1a, id: "${subnet us-east-1a 10.60.64.0/18}", egress: External}
    - {name: utility, type: Utility, zone: us-east-1a, id: "${subnet us-east-1a 10.60.0.0/24}"}
  topology:
    bastion:
      bastionPublicName: ssh.shared.example.com
      loadBalancer: {additionalSecurityGroups: ["${security-group office}"]}
    dns: {type: Private}
groups:
  bastions: {role: Bastion, subnets: [utility]}
  api-servers: {role: APIServer}
  batch: {role: Node, securityGroupOverride: "${security-group batch}"}
  workers: {role: Node, additionalSecurityGroups: ["${security-group monitoring}"]}
