name: Conformance

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  conformance:
    runs-on: ubuntu-latest
    timeout-minutes: 180
    strategy:
      fail-fast: false
      matrix:
        # An empty version means the one that scripts/tools.sh pins.
        kops: ["", "1.35.0"]
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version: 1.26.x
      # Ubuntu otherwise denies the network namespace in which kOps runs.
      - run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: make conformance
        env:
          CI: "true"
          KOPS_VERSION: ${{ matrix.kops }}
