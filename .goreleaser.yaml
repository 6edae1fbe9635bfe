version: 2
project_name: cb

before:
  hooks:
    - rm -rf .generated
    - go run ./internal/tools/generate .generated
    - sh -c 'gzip -9n .generated/man/*.1'
    # Debian wants a changelog. It has one entry, which points to the real one.
    - >-
      sh -c 'printf "cb (%s) unstable; urgency=medium\n\n  * See CHANGELOG.md for what has changed, and what an upgrade needs.\n\n -- %s  %s\n"
      "$(echo "$0" | sed "s/-/~/")" "cb maintainers <maintainers@cb.invalid>" "$(git log -1 --format=%cD)"
      | gzip -9n >.generated/changelog.gz' "{{ .Version }}"

builds:
  - env: [CGO_ENABLED=0]
    goos: [linux, darwin, freebsd]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X cb/cmd.release=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - files:
      - README.md
      - CHANGELOG.md
      - docs/*
      - { src: .generated/man/*, dst: man }
      - { src: .generated/completions/*, dst: completions }

checksum:
  name_template: checksums.txt

nfpms:
  - formats: [deb, rpm, apk]
    # The project has no address, and dpkg wants one. The domain is reserved for that case.
    maintainer: cb maintainers <maintainers@cb.invalid>
    section: utils
    description: |-
      circuit breaker for commands
      cb runs a command, remembers how it ended, and skips it for a while when it
      keeps failing. It also does the work of flock, timeout and cronic.
    scripts:
      preremove: internal/tools/preremove.sh
    deb:
      lintian_overrides:
        - statically-linked-binary
    contents:
      - { src: .generated/changelog.gz, dst: /usr/share/doc/cb/changelog.Debian.gz, packager: deb }
      - { src: .generated/man/*, dst: /usr/share/man/man1/ }
      - { src: README.md, dst: /usr/share/doc/cb/README.md }
      - { src: CHANGELOG.md, dst: /usr/share/doc/cb/CHANGELOG.md }
      - { src: docs/*, dst: /usr/share/doc/cb/docs/ }
      - { src: .generated/completions/cb.bash, dst: /usr/share/bash-completion/completions/cb }
      - { src: .generated/completions/cb.fish, dst: /usr/share/fish/vendor_completions.d/cb.fish }
      - { src: .generated/completions/_cb, dst: /usr/share/zsh/vendor-completions/_cb, packager: deb }
      - { src: .generated/completions/_cb, dst: /usr/share/zsh/site-functions/_cb, packager: rpm }
      - { src: .generated/completions/_cb, dst: /usr/share/zsh/site-functions/_cb, packager: apk }
