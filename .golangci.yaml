version: "2"

linters:
  default: standard
  enable: [exhaustive, gocritic, misspell, modernize, revive, unconvert, unparam, usetesting]
  settings:
    errcheck:
      exclude-functions:
        - (*bufio.Writer).Write # Flush reports it
        - (*bufio.Writer).WriteByte
        - (*bufio.Writer).WriteString
    exhaustive:
      default-signifies-exhaustive: true
    gocritic:
      disabled-checks: [mapKey] # tests have stray spaces in keys on purpose
    misspell:
      locale: UK
      ignore-rules: [color, signaled, analyze] # NO_COLOR, a method of syscall, and systemd-analyze
    usetesting:
      os-mkdir-temp: false # some folders must be short, or within another user's reach
  exclusions:
    presets: [std-error-handling]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
