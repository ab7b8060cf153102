GOLANGCI_LINT := v2.12.2
WORKFLOWCHECK := v0.6.0
RUFF := 0.17.8
MYPY := 2.5.0

# Linters are built once per version, outside the checkout, and stay out of go.mod.
TOOLS ?= $(shell go env GOPATH)/pkg/feeder-tools
LINT := $(TOOLS)/golangci-lint-$(GOLANGCI_LINT)
WFCHECK := $(TOOLS)/workflowcheck-$(WORKFLOWCHECK)
PYLINT := $(TOOLS)/ruff-$(RUFF)-mypy-$(MYPY)
PLAIN := GOFLAGS="$(filter-out -race,$(shell go env GOFLAGS))"

PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
DIST ?= dist
STAMP := -X feeder/internal/buildinfo.version=$(VERSION)

.PHONY: build install dist demo generate test test-short test-install test-writers lint lint-python bench bench-growth drill chaos

build:
	go build -ldflags='$(STAMP)' -o bin/ ./cmd/...

install:
	go install -ldflags='$(STAMP)' ./cmd/...

dist:
	mkdir -p "$(DIST)"
	rm -f "$(DIST)"/feeder-*.tar.gz
	set -e; for platform in $(PLATFORMS); do \
	  name="feeder-$(VERSION)-$${platform%/*}-$${platform#*/}"; \
	  CGO_ENABLED=0 GOOS=$${platform%/*} GOARCH=$${platform#*/} go build -trimpath -ldflags='-s -w $(STAMP)' -o "$(DIST)/$$name/" ./cmd/...; \
	  git archive HEAD README.md CHANGELOG.md LICENSE docs examples deploy ':!docs/docs.go' | tar -x -C "$(DIST)/$$name"; \
	  tar -C "$(DIST)" -czf "$(DIST)/$$name.tar.gz" "$$name"; \
	  rm -r "$(DIST)/$$name"; \
	done
	cd "$(DIST)" && $$(command -v sha256sum || echo shasum -a 256) feeder-*.tar.gz > SHA256SUMS

# Four of these packages write to one page, so they run one at a time.
GENERATORS := ./internal/config ./internal/cli ./internal/ops/exporter ./workers ./serving/metrics ./serving/pumpkin ./test/manual

generate:
	go test -p 1 $(GENERATORS) -run IsCurrent -update

demo: build
	bin/feeder demo

test:
	go test -race -count=1 -parallel 3 -timeout 70m ./...

test-short:
	go test -short ./...

test-install:
	go test ./test/install -count=1 -v -timeout 1h -full

test-writers:
	go test -p 1 ./test/writers ./test/debezium -count=1 -v -timeout 1h -full

lint: lint-python
	test -x "$(LINT)/golangci-lint" || $(PLAIN) GOBIN="$(LINT)" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT)
	test -x "$(WFCHECK)/workflowcheck" || $(PLAIN) GOBIN="$(WFCHECK)" go install go.temporal.io/sdk/contrib/tools/workflowcheck@$(WORKFLOWCHECK)
	go mod tidy -diff
	go vet ./...
	"$(LINT)/golangci-lint" run
	"$(WFCHECK)/workflowcheck" ./workflows

# mypy checks the Python that ships. The rest only writes test data.
lint-python:
	test -x "$(PYLINT)/bin/mypy" || { python3 -m venv "$(PYLINT)" && "$(PYLINT)/bin/pip" install -q ruff==$(RUFF) mypy==$(MYPY) py-rattler==0.30.0; }
	"$(PYLINT)/bin/ruff" check --no-cache .
	"$(PYLINT)/bin/mypy" --strict --cache-dir /dev/null internal/localstack

bench: build
	go run ./bench -feeder bin/feeder

bench-growth: build
	go test ./test/growth -count=1 -v -timeout 2h -run 'TestGrowth/($(CASES))' -full $(GROWTH)

drill:
	go test -p 1 ./test/drill ./test/scale -count=1 -v -timeout 1h -full

chaos:
	go test ./test/chaos -count=1 -v -timeout 3h -full $(CHAOS)
