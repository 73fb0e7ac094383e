version: "2"
run:
  build-tags: [compat, stress, bench, field, cluster, profile]
linters:
  default: standard
  enable: [errorlint, misspell, nolintlint, unconvert, copyloopvar, usestdlibvars]
  exclusions:
    presets: [std-error-handling]
  settings:
    errcheck:
      exclude-functions: [golang.org/x/sys/unix.Close]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
