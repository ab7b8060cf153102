version: "2"

run:
  timeout: 15m

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - exhaustive
    - gocognit
    - gocritic
    - intrange
    - lll
    - misspell
    - modernize
    - nilerr
    - noctx
    - nolintlint
    - revive
    - rowserrcheck
    - thelper
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  disable:
    - govet # make lint runs go vet itself
  settings:
    exhaustive:
      default-signifies-exhaustive: true
    gocognit:
      min-complexity: 30
    lll:
      line-length: 140
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      rules:
        workflows:
          list-mode: strict
          files: ["**/workflows/*.go", "!$test"]
          allow:
            - cmp$
            - errors$
            - fmt$
            - slices$
            - strings$
            - time$
            - go.temporal.io/api/enums/v1$
            - go.temporal.io/sdk/converter$
            - go.temporal.io/sdk/temporal$
            - go.temporal.io/sdk/workflow$
            - feeder/activities
            - feeder/internal/run/catalog$
            - feeder/internal/run/checks$
            - feeder/internal/fault$
            - feeder/internal/run/receipt$
            - feeder/internal/source$
            - feeder/internal/spec$
        activities:
          files: ["**/activities/**", "!$test"]
          deny:
            - {pkg: feeder/workflows, desc: activities import internal packages only}
            - {pkg: feeder/workers, desc: activities import internal packages only}
            - {pkg: feeder/starters, desc: activities import internal packages only}
            - {pkg: feeder/serving, desc: activities import internal packages only}
            - {pkg: github.com/redis, desc: a store package owns each key layout}
        engines:
          files: ["**/activities/*/*.go", "!$test"]
          deny:
            - {pkg: feeder/activities/versions, desc: engines share only the step package}
            - {pkg: feeder/activities/tagsync, desc: engines share only the step package}
            - {pkg: feeder/activities/rules, desc: engines share only the step package}
        workers:
          files: ["**/workers/*.go", "!$test"]
          deny:
            - {pkg: feeder/starters, desc: workers wire workflows and activities}
            - {pkg: feeder/serving, desc: workers wire workflows and activities}
        starters:
          files: ["**/starters/*.go", "!$test"]
          deny:
            - {pkg: feeder/activities, desc: starters know workflows only}
            - {pkg: feeder/workers, desc: starters know workflows only}
            - {pkg: feeder/serving, desc: starters know workflows only}
        kinds:
          files: ["**/internal/kind/**", "!$test"]
          deny:
            - {pkg: feeder/internal/store, desc: a kind declares the interface that it needs}
            - {pkg: feeder/internal/site, desc: it links every store}
            - {pkg: github.com/redis, desc: a kind links no store client}
            - {pkg: github.com/elastic, desc: a kind links no store client}
            - {pkg: github.com/milvus-io, desc: a kind links no store client}
            - {pkg: github.com/IBM/sarama, desc: a kind links no store client}
        adapters:
          files: ["$all", "!**/internal/site/**", "!**/test/**", "!**/bench/**", "!$test"]
          deny:
            - {pkg: feeder/internal/store/elasticsearch, desc: use docstore.Store}
            - {pkg: feeder/internal/store/milvus, desc: use vectors.Database}
        no-temporal:
          files: ["**/serving/**", "**/cmd/feeder-serve/**", "**/internal/**", "!**/internal/cli/**", "!**/internal/ops/action/**", "!$test"]
          deny:
            - {pkg: go.temporal.io, desc: serving and what it links run without Temporal}
            - {pkg: feeder/activities, desc: it links Temporal}
            - {pkg: feeder/workflows, desc: it links Temporal}
            - {pkg: feeder/workers, desc: it links Temporal}
            - {pkg: feeder/starters, desc: it links Temporal}
            - {pkg: feeder/internal/cli, desc: it links Temporal}
            - {pkg: feeder/internal/ops/action, desc: it links Temporal}
        pumpkin:
          files:
            - "**/cmd/feeder-pumpkin/*.go"
            - "**/serving/api/*.go"
            - "**/serving/fallback/*.go"
            - "**/serving/guard/*.go"
            - "**/serving/listen/*.go"
            - "**/serving/memory/*.go"
            - "**/serving/page/*.go"
            - "**/serving/peers/*.go"
            - "**/serving/pumpkin/*.go"
            - "!$test"
          deny:
            - {pkg: feeder/, desc: the pumpkin and what it links use only the packages allowed here}
            - {pkg: github.com/redis, desc: the pumpkin links no store client}
            - {pkg: github.com/elastic, desc: the pumpkin links no store client}
            - {pkg: github.com/milvus-io, desc: the pumpkin links no store client}
            - {pkg: github.com/IBM/sarama, desc: the pumpkin links no store client}
            - {pkg: database/sql, desc: the pumpkin links no store client}
          list-mode: lax
          allow:
            - feeder/internal/config$
            - feeder/internal/config/watch$
            - feeder/internal/fault$
            - feeder/internal/record$
            - feeder/internal/buildinfo$
            - feeder/internal/kind/filter$
            - feeder/internal/kind/rule$
            - feeder/internal/spec$
            - feeder/internal/telemetry$
            - feeder/serving/api$
            - feeder/serving/fallback$
            - feeder/serving/guard$
            - feeder/serving/listen$
            - feeder/serving/memory$
            - feeder/serving/page$
            - feeder/serving/peers$
            - feeder/serving/pumpkin$
  exclusions:
    presets: [comments, std-error-handling]
    rules:
      - {path: '_test\.go', linters: [lll]}

formatters:
  enable: [gci, gofmt]
  settings:
    gci:
      sections: [standard, default, localmodule]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
