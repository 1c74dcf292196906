# The widest main policies: the add-ons' permissions on the control plane, and the network plugin's and the state store's on the nodes.
name: add-ons.k8s.local
spec:
  api: {dns: {}}
  awsLoadBalancerController: {enabled: true, enableShield: true, enableWAF: true, enableWAFv2: true}
  certManager: {enabled: true}
  cloudConfig: {nlbSecurityGroupMode: Managed}
  clusterAutoscaler: {enabled: true}
  containerd: {useECRCredentialsForMirrors: true}
  dnsZone: ""
  networking: {amazonvpc: {}}
  nonMasqueradeCIDR: 10.60.0.0/16
  secretStore: ${bucket secrets}/add-ons
  snapshotController: {enabled: true}
  topology: {dns: {type: Public}}
