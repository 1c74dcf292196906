# What every cluster has, unless its file states that key. ${…} is something that the owner made first.
spec:
  api: {loadBalancer: {class: Network, type: Public}}
  authorization: {rbac: {}}
  channel: none
  cloudLabels: {team: payments}
  cloudProvider: aws
  dnsZone: ${zone}
  etcdClusters:
    - {name: main, etcdMembers: [{name: a, instanceGroup: control-plane}]}
    - {name: events, etcdMembers: [{name: a, instanceGroup: control-plane}]}
  iam: {allowContainerRegistry: true}
  kubelet: {anonymousAuth: false}
  kubernetesApiAccess: [192.0.2.0/24]
  kubernetesVersion: v1.35.0
  networkCIDR: 10.60.0.0/16
  networking: {cni: {}}
  nonMasqueradeCIDR: 100.64.0.0/10
  sshAccess: [192.0.2.0/24]
  subnets:
    - {name: main, type: Public, zone: us-east-1a, cidr: 10.60.64.0/18}
  topology: {dns: {type: Private}}
everyGroup:
  image: ${image}
  machineType: t3.medium
  minSize: 1
  maxSize: 1
  subnets: [main]
groups:
  control-plane: {role: Master}
  workers: {role: Node}
