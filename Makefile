GO ?= go
GOLANGCI_LINT ?= golangci-lint
# Flags for "go test", such as -race (which needs a C compiler) or -run.
TESTFLAGS ?=
# Flags for a benchmark. BENCHFLAGS=-help lists them.
BENCHFLAGS ?=

.PHONY: build dist test lint bench-failover bench bench-scale bench-persist bench-cluster clean

build:
	CGO_ENABLED=0 $(GO) build -trimpath -o bin/picket ./cmd/picket

# Archives, Debian packages and checksums, in dist/. It takes VERSION and PLATFORMS.
dist:
	GO=$(GO) packaging/dist.sh

# Tests against stock Redis and Valkey look for them in PICKET_REDIS_BIN and
# PICKET_VALKEY_BIN, or else on PATH. PICKET_REQUIRE_PEERS=1 forbids skipping.
# -count=1, because the test cache cannot see the programs that tests start.
# -parallel 4, because those tests mostly wait.
test:
	@skips=$$(mktemp) && trap 'rm -f "$$skips"' EXIT && \
	PICKET_SKIP_LOG=$$skips $(GO) test -count=1 -parallel 4 -timeout 12m $(TESTFLAGS) ./...; status=$$?; \
	sort "$$skips" | uniq -c | sed -E 's/^ *([0-9]+) /SKIPPED \1 tests: /'; \
	exit $$status

lint:
	$(GOLANGCI_LINT) run ./...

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

clean:
	rm -rf bin dist
