GO ?= go
GOLANGCI_LINT ?= golangci-lint
# Flags for "go test", such as -race (which needs a C compiler) or -run.
TESTFLAGS ?=
# Flags for a benchmark. BENCHFLAGS=-help lists them.
BENCHFLAGS ?=

.PHONY: build dist test lint bench-failover bench bench-scale bench-persist bench-cluster pgo clean

build:
	CGO_ENABLED=0 $(GO) build -trimpath -o bin/picket ./cmd/picket

# Archives, Debian packages and checksums, in dist/. It takes VERSION and PLATFORMS.
dist:
	GO=$(GO) packaging/dist.sh

# Tests against stock Redis and Valkey look for them in PICKET_REDIS_BIN and
# PICKET_VALKEY_BIN, or else on PATH. PICKET_REQUIRE_PEERS=1 forbids skipping.
# -count=1, because the test cache cannot see the programs that tests start.
# -parallel 4, because those tests mostly wait.
# -pgo=off, because cmd/picket would otherwise have every package compiled again.
test:
	@skips=$$(mktemp) && trap 'rm -f "$$skips"' EXIT && \
	PICKET_SKIP_LOG=$$skips $(GO) test -pgo=off -count=1 -parallel 4 -timeout 12m $(TESTFLAGS) ./...; status=$$?; \
	sort "$$skips" | uniq -c | sed -E 's/^ *([0-9]+) /SKIPPED \1 tests: /'; \
	exit $$status

lint:
	GOFLAGS="$$($(GO) env GOFLAGS) -pgo=off" $(GOLANGCI_LINT) run ./...

bench-failover: build
	$(GO) run ./integration/benchfailover -picket bin/picket $(BENCHFLAGS)

bench: build
	$(GO) run ./integration/benchdata -picket bin/picket $(BENCHFLAGS)

bench-scale: build
	$(GO) run ./integration/benchscale -picket bin/picket $(BENCHFLAGS)

bench-persist: build
	$(GO) run ./integration/benchpersist -picket bin/picket $(BENCHFLAGS)

bench-cluster: build
	$(GO) run ./integration/benchcluster -picket bin/picket $(BENCHFLAGS)

# Renews the profile that guides the compiler, from pipelined commands of every family.
PGO_CASES = 32 B: .*P(16|64)|^(counters|Lua|expiry|eviction|pub/sub)| of (10|1000000): .*P64|everysec.*P16|replicas: SET P16
pgo: build
	rm -rf bin/profiles
	$(GO) run ./integration/benchdata -picket bin/picket -alone -aside=false -n 1 -d 1s -profile bin/profiles -run '$(PGO_CASES)'
	$(GO) tool pprof -proto -symbolize=none -output cmd/picket/default.pgo bin/picket bin/profiles/*.pprof

clean:
	rm -rf bin dist
