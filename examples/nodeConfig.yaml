apiVersion: node.eks.aws/v1alpha1
kind: NodeConfig
spec:
  cluster:
    name: edge
    region: us-east-1
  kubelet:
    flags:
      - --node-labels=site=lab
  hybrid:
    ssm:
      activationCode: ExampleActivation/Code+0
      activationId: 5f1c2b7a-0d3e-4c55-8a61-2b9e7f40c1d2
