# Node ports whose range includes 22.
name: ports.example.com
spec:
  api: {dns: {}}
  kubeAPIServer: {serviceNodePortRange: 1-32767}
  networking: {amazonvpc: {}}
  nodePortAccess: [203.0.113.0/24]
  nonMasqueradeCIDR: 10.60.0.0/16
