version: "2"

run:
  tests: true

linters:
  default: standard
  enable:
    - copyloopvar
    - depguard
    - errorlint
    - forbidigo
    - gocognit
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usetesting
  settings:
    gocognit:
      min-complexity: 30
    nolintlint:
      require-explanation: true
      require-specific: true
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^time\.(Now|Since|Until|Sleep|After|AfterFunc|NewTimer|NewTicker|Tick)$
          msg: decision code takes the time as an argument
    depguard:
      rules:
        server:
          files: ["**/server/**"]
          deny:
            - {pkg: github.com/picket-ha/picket/sentinel, desc: the server and the sentinel never import each other}
            - {pkg: github.com/picket-ha/picket/monitor, desc: monitor belongs to the sentinel}
            - {pkg: github.com/picket-ha/picket/election, desc: election belongs to the sentinel}
        sentinel:
          files: ["**/sentinel/**", "**/monitor/**", "**/election/**", "**/notify/**"]
          deny:
            - {pkg: github.com/picket-ha/picket/server, desc: the server and the sentinel never import each other}
        pure:
          files: ["**/sentinel/failover/*.go", "**/sentinel/sharding/*.go", "**/server/insync/*.go"]
          deny:
            - {pkg: net, desc: decision code does no I/O}
            - {pkg: sync, desc: decision code has one owner and no goroutines}
        unsafe:
          files: ["$all", "!**/server/keyspace/**", "!**/server/loop/raw_linux.go"]
          deny:
            - {pkg: unsafe, desc: unsafe is for server/keyspace and for the loop's system calls}
  exclusions:
    presets:
      - std-error-handling
    rules:
      - linters: [forbidigo]
        path-except: ^(sentinel/failover|sentinel/sharding|server/insync|internal/sim)/

formatters:
  enable:
    - gofmt
    - goimports
