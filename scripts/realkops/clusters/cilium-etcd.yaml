# Cilium's own etcd and one for leases, without DNS, behind a load balancer that has the owner's group in place of kOps's.
name: cilium.example.com
spec:
  api: {loadBalancer: {class: Network, type: Public, securityGroupOverride: "${security-group front}"}}
  dnsZone: ""
  etcdClusters:
    - {name: main, etcdMembers: &members [{name: a, instanceGroup: control-plane}]}
    - {name: events, etcdMembers: *members}
    - {name: cilium, etcdMembers: *members}
    - {name: leases, etcdMembers: *members}
  networkID: ${vpc}
  subnets:
    - {name: main, type: Public, zone: us-east-1a, id: "${subnet us-east-1a 10.60.64.0/18}"}
  networking: {cilium: {etcdManaged: true}}
  topology: {dns: {type: None}}
