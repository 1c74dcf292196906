# Each add-on that can have a role beside the others, under a boundary, and service accounts whose names are cut or hold a wildcard.
name: add-on-roles.platform.example.com
spec:
  awsLoadBalancerController: {enabled: true, enableShield: true, enableWAF: true, enableWAFv2: true}
  certManager: {enabled: true, hostedZoneIDs: ["${zone}"]}
  cloudConfig: {nlbSecurityGroupMode: Managed}
  clusterAutoscaler: {enabled: true}
  externalDns: {provider: external-dns}
  iam:
    permissionsBoundary: ${policy boundary}
    useServiceAccountExternalPermissions: true
    serviceAccountExternalPermissions:
      - {name: orders, namespace: shop, aws: {policyARNs: ["${policy metrics}"]}}
      - name: reports
        namespace: team-*
        aws: {inlinePolicy: '[{"Effect": "Allow", "Action": "sqs:SendMessage", "Resource": "*"}]'}
  kubeProxy: {enabled: false}
  networking: {kuberouter: {}}
  serviceAccountIssuerDiscovery:
    additionalAudiences: [sts.amazonaws.com]
    discoveryStore: ${bucket discovery}/add-on-roles
    enableAWSOIDCProvider: true
  snapshotController: {enabled: true}
