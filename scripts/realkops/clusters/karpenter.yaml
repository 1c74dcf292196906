# An instance group that has no Auto Scaling group, and one with mixed instances.
name: karpenter.example.com
spec:
  iam: {useServiceAccountExternalPermissions: true}
  karpenter: {enabled: true}
  serviceAccountIssuerDiscovery: {discoveryStore: "${bucket discovery}/karpenter", enableAWSOIDCProvider: true}
groups:
  elastic: {role: Node, manager: Karpenter}
  workers: {role: Node, mixedInstancesPolicy: {instances: [t3.medium, t3.large]}}
