# Drover is one static binary.
export CGO_ENABLED := 0

GO := scripts/go
TEST := DROVER_BIN="$(CURDIR)/bin/drover" $(GO) test
# The quick suite runs each test in a lab of its own, several at a time.
QUICK := -tags lab -p 1 -count=1 -timeout 1h -exec "'$(CURDIR)/test/lab/each'"
# The slow suite runs one test at a time, because most of its tests boot guests, and an emulated guest needs a whole core.
SLOW := -tags lab,slow -p 1 -count=1 -timeout 3h -exec "'$(CURDIR)/test/lab/run'"
# These packages start goroutines, or are called from several at once.
RACE_PACKAGES := ./activities/... ./workflows/... ./worker/... ./starter/... ./internal/...

# RUN=PATTERN selects tests in test-unit, test-lab, test-slow, test-stock and test-race, and parts in bench.
# It is passed in the environment, so it may contain $ and |.
override RUN := $(value RUN)
export RUN

.NOTPARALLEL:
.PHONY: build dist lint test test-unit test-lab test-slow test-stock temporal test-race bench histories demo demo-shell demo-clean clean
.PHONY: packages-demo packages-test packages-race packages-slow packages-stock

build:
	$(GO) build -ldflags="-s -w" -o bin/drover .

# PLATFORMS="linux/amd64" builds only for that platform.
dist: build
	scripts/dist $(PLATFORMS)

lint:
	scripts/lint

test: packages-test lint test-unit test-lab

test-unit: packages-test build
	$(TEST) -run "$$RUN" ./...

# The provider's tests boot no operating system, and expect a hypervisor without KVM.
test-lab: packages-test build
	$(GO) build -o bin/example ./examples/go
	test/lab/images
	LAB_ACCEL=tcg $(TEST) $(QUICK) -run "$$RUN" ./internal/provider/libvirt/...
	$(TEST) $(QUICK) -run "$$RUN" ./test/e2e/...

test-slow: packages-slow build temporal
	scripts/dist linux/amd64
	scripts/build-commit c87202d
	test/lab/images containers releases debian13 etcd
	test/openstack/cloud prepare
	$(TEST) $(SLOW) -run "$${RUN:-^TestSlow}" ./internal/provider/... ./test/e2e/...

# MODULES=selinux tests only that security module.
MODULES := apparmor selinux
test-stock: packages-stock build temporal
	scripts/dist linux/amd64
	test/lab/images stock
	for module in $(MODULES); do \
	  $(TEST) -tags lab,slow -p 1 -count=1 -timeout 3h -v -exec "'$(CURDIR)/test/lab/run' '$(CURDIR)/test/lab/stock' $$module" \
	    -run "$${RUN:-^TestStock}" ./test/e2e ./internal/provider/libvirt || exit; \
	done

temporal:
	$(GO) build -o bin/temporal-server go.temporal.io/server/cmd/server
	$(GO) build -o bin/temporal-sql-tool go.temporal.io/server/cmd/tools/sql

# Some tests run their own binary as a child process. halt_on_error makes a race in the child fail the test.
test-race: packages-race
	CGO_ENABLED=1 GORACE="halt_on_error=1 atexit_sleep_ms=0" $(GO) test -race -p 1 -timeout 1h -run "$$RUN" $(RACE_PACKAGES)

# The benchmark's other contenders always emulate their guests, so Drover must do the same.
bench: packages-test build
	$(GO) build -tags lab -o bin/bench ./test/bench
	test/lab/images node-packages
	LAB_ACCEL=tcg DROVER_BIN="$(CURDIR)/bin/drover" DROVER_BENCH_PARTS="$$RUN" test/lab/run bin/bench

# Records the histories that the replay tests do not have yet. It replaces none, because old runs must still replay.
histories:
	mkdir -p bin/histories
	DROVER_RECORD="$(CURDIR)/bin/histories" $(MAKE) test-lab
	DROVER_RECORD="$(CURDIR)/bin/histories" $(TEST) $(SLOW) -run '^TestSlow(AFailedFirstBoot|AnEtcdCluster|Bake$$|TwoRunsBakeOnce|ATunnelJoins|AStackKeepsItselfUp|AHealerOnA)' ./test/e2e
	cp --no-clobber bin/histories/*.json test/histories

demo: packages-demo build
	@test/demo/up

demo-shell:
	@test/demo/shell

demo-clean:
	test/lab/daemon stop demo

clean:
	rm -rf bin dist

packages-demo packages-test packages-race packages-slow packages-stock:
	@scripts/install-packages $(@:packages-%=%)
