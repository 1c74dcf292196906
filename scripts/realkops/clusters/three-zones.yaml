# Three control-plane nodes, an internal bastion, a permissions boundary, and a key pair of the owner's.
name: zones.example.com
noPublicKey: true
spec:
  api: {loadBalancer: {class: Network, type: Internal}}
  etcdClusters:
    - name: main
      etcdMembers: &members
        - {name: a, instanceGroup: control-plane}
        - {name: b, instanceGroup: control-plane-b}
        - {name: c, instanceGroup: control-plane-c}
    - {name: events, etcdMembers: *members}
  externalPolicies:
    node: ["${policy metrics}"]
  additionalPolicies:
    master: '[{"Effect": "Allow", "Action": ["sqs:SendMessage"], "Resource": ["arn:aws:sqs:us-east-1:123456789012:audit"]}]'
  iam: {permissionsBoundary: "${policy boundary}"}
  sshKeyName: ${key-pair operators}
  subnets:
    - {name: main, type: Private, zone: us-east-1a, cidr: 10.60.64.0/18}
    - {name: main-b, type: Private, zone: us-east-1b, cidr: 10.60.128.0/18}
    - {name: main-c, type: Private, zone: us-east-1c, cidr: 10.60.192.0/18}
    - {name: utility, type: Utility, zone: us-east-1a, cidr: 10.60.0.0/24}
    - {name: utility-b, type: Utility, zone: us-east-1b, cidr: 10.60.1.0/24}
    - {name: utility-c, type: Utility, zone: us-east-1c, cidr: 10.60.2.0/24}
  topology:
    bastion: {bastionPublicName: ssh.zones.example.com, loadBalancer: {type: Internal}}
    dns: {type: Private}
groups:
  bastions: {role: Bastion}
  control-plane-b: {role: Master, subnets: [main-b]}
  control-plane-c: {role: Master, subnets: [main-c]}
  workers: {role: Node, subnets: [main, main-b, main-c]}
