version: "2"
linters:
  default: standard
  enable: [bodyclose, errorlint, misspell, nilnesserr, rowserrcheck, unconvert, usetesting]
  settings:
    usetesting:
      context-background: false
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
