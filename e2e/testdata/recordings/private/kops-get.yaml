apiVersion: kops.k8s.io/v1alpha2
kind: Cluster
metadata:
  creationTimestamp: "2027-01-01T00:03:22Z"
  name: private.example.com
spec:
  additionalPolicies:
    node: '[{"Sid": "Orders", "Effect": "Allow", "Action": ["sqs:SendMessage"], "Resource":
      ["arn:aws:sqs:us-east-1:123456789012:orders"]}, {"Sid": "Orders", "Effect":
      "Allow", "Action": "s3:GetObject", "Resource": "arn:aws:s3:::orders/*"}]'
  api:
    loadBalancer:
      class: Network
      type: Public
  authorization:
    rbac: {}
  channel: none
  cloudLabels:
    team: payments
  cloudProvider: aws
  configBase: s3://kops-state/private.example.com
  dnsZone: SX29L7ZJPMWAX8KTU175A2
  etcdClusters:
  - etcdMembers:
    - instanceGroup: control-plane
      name: a
    manager:
      backupRetentionDays: 90
    name: main
  - etcdMembers:
    - instanceGroup: control-plane
      name: a
    manager:
      backupRetentionDays: 90
    name: events
  externalPolicies:
    node:
    - arn:aws:iam::123456789012:policy/metrics
  iam:
    allowContainerRegistry: true
    legacy: false
  kubelet:
    anonymousAuth: false
  kubernetesApiAccess:
  - 192.0.2.0/24
  kubernetesVersion: v1.35.0
  networkCIDR: 10.60.0.0/16
  networking:
    cni: {}
  nonMasqueradeCIDR: 100.64.0.0/10
  sshAccess:
  - 192.0.2.0/24
  subnets:
  - cidr: 10.60.64.0/18
    name: main
    type: Private
    zone: us-east-1a
  - cidr: 10.60.0.0/24
    name: utility
    type: Utility
    zone: us-east-1a
  topology:
    bastion:
      bastionPublicName: ssh.private.example.com
    dns:
      type: Private

---

apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  creationTimestamp: "2027-01-01T00:03:22Z"
  labels:
    kops.k8s.io/cluster: private.example.com
  name: bastions
spec:
  image: ami-fa335912d49236417
  machineType: t3.medium
  maxSize: 1
  minSize: 1
  role: Bastion
  subnets:
  - utility

---

apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  creationTimestamp: "2027-01-01T00:03:22Z"
  labels:
    kops.k8s.io/cluster: private.example.com
  name: control-plane
spec:
  image: ami-fa335912d49236417
  machineType: t3.medium
  maxSize: 1
  minSize: 1
  role: Master
  subnets:
  - main

---

apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  creationTimestamp: "2027-01-01T00:03:22Z"
  labels:
    kops.k8s.io/cluster: private.example.com
  name: workers
spec:
  image: ami-fa335912d49236417
  machineType: t3.medium
  maxSize: 1
  minSize: 1
  role: Node
  subnets:
  - main
