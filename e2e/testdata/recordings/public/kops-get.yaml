apiVersion: kops.k8s.io/v1alpha2
kind: Cluster
metadata:
  creationTimestamp: "2027-01-01T00:03:25Z"
  name: public.example.com
spec:
  api:
    dns: {}
  authorization:
    rbac: {}
  channel: none
  cloudLabels:
    team: payments
  cloudProvider: aws
  configBase: s3://kops-state/public.example.com
  dnsZone: ZCDX3I7CBO33UXP1OVS3P2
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
    type: Public
    zone: us-east-1a
  topology:
    dns:
      type: Private

---

apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  creationTimestamp: "2027-01-01T00:03:25Z"
  labels:
    kops.k8s.io/cluster: public.example.com
  name: control-plane
spec:
  image: ami-ff3ba36e092866d46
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
  creationTimestamp: "2027-01-01T00:03:25Z"
  labels:
    kops.k8s.io/cluster: public.example.com
  name: workers
spec:
  image: ami-ff3ba36e092866d46
  machineType: t3.medium
  maxSize: 1
  minSize: 1
  role: Node
  subnets:
  - main
