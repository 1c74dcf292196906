apiVersion: kops.k8s.io/v1alpha2
kind: Cluster
metadata:
  creationTimestamp: "2027-01-01T00:03:28Z"
  name: zones.example.com
spec:
  additionalPolicies:
    master: '[{"Effect": "Allow", "Action": ["sqs:SendMessage"], "Resource": ["arn:aws:sqs:us-east-1:123456789012:audit"]}]'
  api:
    loadBalancer:
      class: Network
      type: Internal
  authorization:
    rbac: {}
  channel: none
  cloudLabels:
    team: payments
  cloudProvider: aws
  configBase: s3://kops-state/zones.example.com
  dnsZone: MK9TYZI0J39QQGPWNM0LTK
  etcdClusters:
  - etcdMembers:
    - instanceGroup: control-plane
      name: a
    - instanceGroup: control-plane-b
      name: b
    - instanceGroup: control-plane-c
      name: c
    manager:
      backupRetentionDays: 90
    name: main
  - etcdMembers:
    - instanceGroup: control-plane
      name: a
    - instanceGroup: control-plane-b
      name: b
    - instanceGroup: control-plane-c
      name: c
    manager:
      backupRetentionDays: 90
    name: events
  externalPolicies:
    node:
    - arn:aws:iam::123456789012:policy/metrics
  iam:
    legacy: false
    permissionsBoundary: arn:aws:iam::123456789012:policy/boundary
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
  sshKeyName: operators
  subnets:
  - cidr: 10.60.64.0/18
    name: main
    type: Private
    zone: us-east-1a
  - cidr: 10.60.128.0/18
    name: main-b
    type: Private
    zone: us-east-1b
  - cidr: 10.60.192.0/18
    name: main-c
    type: Private
    zone: us-east-1c
  - cidr: 10.60.0.0/24
    name: utility
    type: Utility
    zone: us-east-1a
  - cidr: 10.60.1.0/24
    name: utility-b
    type: Utility
    zone: us-east-1b
  - cidr: 10.60.2.0/24
    name: utility-c
    type: Utility
    zone: us-east-1c
  topology:
    bastion:
      bastionPublicName: ssh.zones.example.com
      loadBalancer:
        type: Internal
    dns:
      type: Private

---

apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  creationTimestamp: "2027-01-01T00:03:28Z"
  labels:
    kops.k8s.io/cluster: zones.example.com
  name: bastions
spec:
  image: ami-9c9171f4c9c78f3a8
  machineType: t3.medium
  maxSize: 1
  minSize: 1
  role: Bastion
  subnets:
  - main

---

apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  creationTimestamp: "2027-01-01T00:03:28Z"
  labels:
    kops.k8s.io/cluster: zones.example.com
  name: control-plane
spec:
  image: ami-9c9171f4c9c78f3a8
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
  creationTimestamp: "2027-01-01T00:03:28Z"
  labels:
    kops.k8s.io/cluster: zones.example.com
  name: control-plane-b
spec:
  image: ami-9c9171f4c9c78f3a8
  machineType: t3.medium
  maxSize: 1
  minSize: 1
  role: Master
  subnets:
  - main-b

---

apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  creationTimestamp: "2027-01-01T00:03:28Z"
  labels:
    kops.k8s.io/cluster: zones.example.com
  name: control-plane-c
spec:
  image: ami-9c9171f4c9c78f3a8
  machineType: t3.medium
  maxSize: 1
  minSize: 1
  role: Master
  subnets:
  - main-c

---

apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  creationTimestamp: "2027-01-01T00:03:28Z"
  labels:
    kops.k8s.io/cluster: zones.example.com
  name: workers
spec:
  image: ami-9c9171f4c9c78f3a8
  machineType: t3.medium
  maxSize: 1
  minSize: 1
  role: Node
  subnets:
  - main
  - main-b
  - main-c
