# Private topology, with a named bastion and policies of the owner's.
name: private.example.com
spec:
  additionalPolicies:
    node: >-
      [{"Sid": "Orders", "Effect": "Allow", "Action": ["sqs:SendMessage"], "Resource": ["arn:aws:sqs:us-east-1:123456789012:orders"]},
      {"Sid": "Orders", "Effect": "Allow", "Action": "s3:GetObject", "Resource": "arn:aws:s3:::orders/*"}]
  externalPolicies:
    node: ["${policy metrics}"]
  subnets:
    - {name: main, type: Private, zone: us-east-1a, cidr: 10.60.64.0/18}
    - {name: utility, type: Utility, zone: us-east-1a, cidr: 10.60.0.0/24}
  topology:
    bastion: {bastionPublicName: ssh.private.example.com}
    dns: {type: Private}
groups:
  bastions: {role: Bastion, subnets: [utility]}
