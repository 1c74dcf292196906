# Roles for service accounts, which take the add-ons' permissions off the control plane.
name: accounts.example.com
spec:
  awsLoadBalancerController: {enabled: true}
  certManager: {enabled: true}
  clusterAutoscaler: {enabled: true}
  iam:
    useServiceAccountExternalPermissions: true
    serviceAccountExternalPermissions:
      - {name: orders, namespace: shop, aws: {policyARNs: ["${policy metrics}"]}}
  serviceAccountIssuerDiscovery: {discoveryStore: "${bucket discovery}/accounts", enableAWSOIDCProvider: true}
