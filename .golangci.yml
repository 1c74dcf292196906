version: "2"

run:
  timeout: 30m
  build-tags: [conformance]

linters:
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errname
    - errorlint
    - gocritic
    - gosec
    - misspell
    - modernize
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usetesting
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      enable-default-rules: true
      rules:
        - name: dot-imports
          arguments:
            - allowed-packages: [github.com/fleetward/fleetward/scripts/localcloud/cloudtest]
    staticcheck:
      dot-import-whitelist: [github.com/fleetward/fleetward/scripts/localcloud/cloudtest]
    gosec:
      excludes:
        - G304 # Reading the files that the user names is the job.
    depguard:
      rules:
        shared-imports-nothing-above-it:
          files: ["**/shared/**", "!$test"]
          deny:
            - pkg: github.com/fleetward/fleetward/events
            - pkg: github.com/fleetward/fleetward/infra
        decisions-call-no-cloud:
          files:
            - "**/shared/cluster/**"
            - "**/shared/config/**"
            - "**/shared/desired/**"
            - "**/shared/export/**"
            - "**/shared/nodeip/**"
            - "**/shared/plan/**"
            - "**/shared/policy/**"
            - "!$test"
          deny:
            - pkg: github.com/aws
            - pkg: google.golang.org
            - pkg: net/http
        the-product-knows-no-stand-in:
          files: ["$all", "!$test", "!**/scripts/**"]
          deny:
            - pkg: github.com/fleetward/fleetward/scripts
        only-infra-links-the-cdk:
          files: ["$all", "!**/infra/**", "!**/examples/**"]
          deny:
            - pkg: github.com/fleetward/fleetward/infra
            - pkg: github.com/aws/aws-cdk-go
  exclusions:
    presets: [std-error-handling]
    rules:
      # Tests and the local cloud start programs, and call servers, that they chose themselves.
      - path: (_test\.go|^scripts/)
        linters: [gosec]

formatters:
  enable: [gofumpt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/fleetward/fleetward]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
