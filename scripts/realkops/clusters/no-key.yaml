# No SSH key at all.
name: keyless.example.com
noPublicKey: true
spec:
  api: {dns: {}}
