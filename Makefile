# Drover is one static binary.
export CGO_ENABLED := 0

GO := scripts/go
TEST := DROVER_BIN="$(CURDIR)/bin/drover" $(GO) test
# One package at a time: an emulated guest takes a whole core.
LAB := -p 1 -count=1 -exec "'$(CURDIR)/test/lab/run'"
LAB_PACKAGES := ./internal/provider/libvirt/... ./internal/provider/openstack/... ./test/e2e/...

# RUN=PATTERN narrows test-unit, test-lab, test-slow and bench. The shell reads it, so it may hold $ and |.
override RUN := $(value RUN)
export RUN

.NOTPARALLEL:
.PHONY: build dist lint test test-unit test-lab test-slow bench histories demo demo-shell demo-clean clean
.PHONY: packages-demo packages-test packages-slow

build:
	$(GO) build -ldflags="-s -w" -o bin/drover .

# PLATFORMS="linux/amd64" narrows it.
dist: build
	scripts/dist $(PLATFORMS)

lint:
	scripts/lint

test: packages-test lint test-unit test-lab

test-unit: packages-test build
	$(TEST) -run "$$RUN" ./...

test-lab: packages-test build
	$(GO) build -o bin/example ./examples/go
	test/lab/images
	$(TEST) -tags lab $(LAB) -timeout 1h -run "$$RUN" $(LAB_PACKAGES)

test-slow: packages-slow build
	$(GO) build -o bin/temporal-server go.temporal.io/server/cmd/server
	$(GO) build -o bin/temporal-sql-tool go.temporal.io/server/cmd/tools/sql
	scripts/dist linux/amd64
	scripts/build-commit c87202d
	test/lab/images containers releases
	test/openstack/cloud prepare
	$(TEST) -tags lab,slow $(LAB) -timeout 3h -run "$${RUN:-^TestSlow}" $(LAB_PACKAGES)

bench: packages-test build
	$(GO) build -tags lab -o bin/bench ./test/bench
	DROVER_BIN="$(CURDIR)/bin/drover" DROVER_BENCH_PARTS="$$RUN" test/lab/run bin/bench

# Adds to the histories that the replay tests read. Those that are there stay, since old runs must keep replaying.
histories:
	mkdir -p bin/histories
	DROVER_RECORD="$(CURDIR)/bin/histories" $(MAKE) test-lab
	cp --no-clobber bin/histories/*.json test/histories

demo: packages-demo build
	@test/demo/up

demo-shell:
	@test/demo/shell

demo-clean:
	test/lab/daemon stop demo

clean:
	rm -rf bin dist

packages-demo packages-test packages-slow:
	@scripts/install-packages $(@:packages-%=%)
