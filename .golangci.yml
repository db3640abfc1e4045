version: "2"

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - asciicheck
    - bidichk
    - copyloopvar
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - godox
    - intrange
    - makezero
    - misspell
    - nilnesserr
    - nolintlint
    - reassign
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    errorlint:
      errorf: false # %v is right where the cause is no part of the contract
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling # Close, Flush, Print and Remove
    rules:
      - path: _test\.go
        linters: [errcheck]
        source: '\.(Write\w*|Set\w*Deadline|Serve\w*|Copy\w*|CloseWrite)\(' # a test's own peers hang up on purpose
      - linters: [errorlint]
        source: '(unix|syscall)\.E[A-Z]+' # a raw system call's error is never wrapped

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
