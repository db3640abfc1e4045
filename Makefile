VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
PREFIX ?= /usr/local
FUZZTIME ?= 1m
RAPID_SEED ?= 1
PLATFORMS = linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
BUILD = CGO_ENABLED=0 go build -trimpath -ldflags '-s -w -X main.release=$(VERSION)'
NODE_MODULES = testdata/node/node_modules
SHA256 = $(if $(shell command -v sha256sum),sha256sum,shasum -a 256)

.PHONY: build test lint fuzz docs profile bench soak install dist clean

build:
	$(BUILD) -o bin/lb ./cmd/lb

# Without npm, the tests that need Node skip. RAPID_SEED=0 gives the property tests new cases.
test: $(if $(shell command -v npm),$(NODE_MODULES))
	RAPID_SEED=$(RAPID_SEED) go test -race -pgo=off $(ARGS) ./...

$(NODE_MODULES): testdata/node/package-lock.json
	cd testdata/node && npm ci --no-audit --no-fund

# A cache that checkouts share replays findings under the paths of the other.
lint:
	@unformatted=$$(gofmt -l .); test -z "$$unformatted" || { echo "needs gofmt: $$unformatted"; exit 1; }
	GOLANGCI_LINT_CACHE='$(CURDIR)/bin/lint-cache' golangci-lint run
	go vet -pgo=off ./...

# Runs every fuzz target for FUZZTIME.
fuzz:
	@grep -r --include='*_test.go' -o '^func Fuzz[A-Za-z0-9_]*' . | while IFS=': ' read -r file _ target; do \
		echo "$$target in $$file"; \
		go test -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 20x "$$(dirname "$$file")" || exit 1; \
	done

# Rewrites the parts of docs/ that come from the code.
docs:
	UPDATE=true go test -count=1 -run 'Docs' ./config/...

# Renews the profile that guides the compiler.
profile:
	go test -trimpath -run '^$$' -bench Request -benchtime 8s -cpuprofile cmd/lb/default.pgo -o bin/balancer.test ./balancer

bench: build
	go run ./bench/speed $(ARGS)

soak: build
	go run ./bench/soak $(ARGS)

install: build
	install -d '$(DESTDIR)$(PREFIX)/bin'
	install bin/lb '$(DESTDIR)$(PREFIX)/bin/lb'

dist:
	rm -rf dist
	@set -e; for platform in $(PLATFORMS); do \
		os=$${platform%/*}; arch=$${platform#*/}; name=lb_$(VERSION)_$${os}_$$arch; \
		echo "dist/$$name"; \
		GOOS=$$os GOARCH=$$arch $(BUILD) -o dist/$$name/ ./cmd/lb; \
		cp -R README.md docs examples dist/$$name/; \
		if [ $$os = windows ]; then (cd dist && zip -qr $$name.zip $$name); \
		else tar -C dist -czf dist/$$name.tar.gz $$name; fi; \
		rm -r dist/$$name; \
	done
	cd dist && $(SHA256) lb_* > SHA256SUMS

clean:
	rm -rf bin dist
