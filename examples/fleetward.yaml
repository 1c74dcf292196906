# A cluster that is only a manifest, so `cdk synth -c config=examples/fleetward.yaml`
# needs no AWS account. docs/configuration.md lists every key.
clusters:
  - name: demo.example.com
    manifest: cluster.yaml
    sshPublicKey: id_ed25519.pub
