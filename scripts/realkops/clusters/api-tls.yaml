# The API behind a certificate, for the machines too, with a group of the owner's. Calico, node ports, and sources of both families.
name: tls.example.com
spec:
  api:
    loadBalancer:
      class: Network
      type: Public
      sslCertificate: arn:aws:iam::123456789012:server-certificate/api
      sslPolicy: ELBSecurityPolicy-TLS-1-2-2017-01
      useForInternalApi: true
      additionalSecurityGroups: ["${security-group operators}"]
  kubernetesApiAccess: [192.0.2.0/24, "2001:db8::/32"]
  masterPublicName: kubernetes.tls.example.com
  networkID: ${vpc}
  subnets:
    - {name: main, type: Public, zone: us-east-1a, id: "${subnet us-east-1a 10.60.64.0/18}"}
  networking: {calico: {}}
  nodePortAccess: [203.0.113.0/24]
