version: "2"

linters:
  default: standard
  enable: [depguard, exhaustive, gocritic, misspell, modernize, revive, unconvert, unparam, usetesting]
  settings:
    depguard:
      rules:
        plumbing: # knows nothing of circuits
          files: ["**/internal/{account,atomicfile,console,hint,human,schedule}/*.go", "**/internal/job/secret/*.go", "**/internal/view/spill/*.go", "!$test"]
          list-mode: lax
          deny: [{ pkg: cb/, desc: see docs/architecture.md }]
          allow: [cb/internal/hint, cb/internal/human]
        rules: # is pure
          files: ["**/internal/breaker/*.go", "**/internal/view/past/*.go", "!$test"]
          list-mode: lax
          deny: [{ pkg: cb/, desc: see docs/architecture.md }]
          allow: [cb/internal/hint, cb/internal/human, cb/internal/breaker, cb/internal/schedule]
        stores: # knows no command
          files: ["**/store/*.go", "**/store/{file,redis}/*.go", "**/store/internal/**/*.go", "!$test"]
          list-mode: lax
          deny: [{ pkg: cb/, desc: see docs/architecture.md }]
          allow: [cb/internal/hint, cb/internal/human, cb/internal/breaker, cb/store$, cb/store/internal]
        config: # sends, shows and stores nothing
          files: ["**/internal/config/*.go", "**/internal/notify/destination/*.go", "!$test"]
          list-mode: lax
          deny: [{ pkg: cb/, desc: see docs/architecture.md }]
          allow: [cb/internal/hint, cb/internal/human, cb/internal/account, cb/internal/atomicfile, cb/internal/breaker, cb/internal/notify/destination, cb/internal/schedule]
        crontabs: # has no settings
          files: ["**/internal/cron/{crontab,daemon,steps,timers}/*.go", "!$test"]
          list-mode: lax
          deny: [{ pkg: cb/, desc: see docs/architecture.md }]
          allow: [cb/internal/hint, cb/internal/human, cb/internal/account, cb/internal/breaker, cb/internal/cron/crontab, cb/internal/cron/steps, cb/internal/job/secret, cb/internal/schedule]
        jobs: # opens no store
          files: ["**/internal/cron/jobs/*.go", "!$test"]
          list-mode: lax
          deny: [{ pkg: cb/, desc: see docs/architecture.md }]
          allow: [cb/internal/hint, cb/internal/human, cb/internal/account, cb/internal/breaker, cb/internal/config, cb/internal/cron/crontab, cb/internal/cron/daemon, cb/internal/schedule]
        processes: # judges nothing
          files: ["**/internal/job/{proc,match}/*.go", "!$test"]
          list-mode: lax
          deny: [{ pkg: cb/, desc: see docs/architecture.md }]
          allow: [cb/internal/hint, cb/internal/human, cb/internal/breaker, cb/internal/job/secret]
        client: # gives values, and no sentences
          files: ["**/internal/client/*.go", "!$test"]
          list-mode: lax
          deny: [{ pkg: cb/, desc: see docs/architecture.md }]
          allow: [cb/internal/hint, cb/internal/human, cb/internal/account, cb/internal/breaker, cb/internal/job/proc, cb/internal/view/past, cb/store]
        views: # changes nothing
          files: ["**/internal/view/{page,report}/*.go", "!$test"]
          list-mode: lax
          deny: [{ pkg: cb/, desc: see docs/architecture.md }]
          allow: [cb/internal/hint, cb/internal/human, cb/internal/breaker, cb/internal/cron/crontab, cb/internal/cron/jobs, cb/internal/view, cb/store$]
        notify: # knows no crontab
          files: ["**/internal/notify/{alert,outbox}/*.go", "!$test"]
          list-mode: lax
          deny: [{ pkg: cb/, desc: see docs/architecture.md }]
          allow: [cb/internal/hint, cb/internal/human, cb/internal/breaker, cb/internal/client, cb/internal/config, cb/internal/console, cb/internal/job/proc, cb/internal/notify, cb/internal/view/report, cb/store$]
        host: # runs as root, and so stays small
          files: ["**/internal/host/*.go", "!$test"]
          list-mode: lax
          deny: [{ pkg: cb/, desc: see docs/architecture.md }]
          allow: [cb/internal/hint, cb/internal/human, cb/internal/account, cb/internal/breaker, cb/internal/client, cb/internal/config, cb/internal/console, cb/internal/cron/crontab, cb/internal/cron/daemon, cb/internal/cron/jobs, cb/internal/view/past, cb/store$]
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
