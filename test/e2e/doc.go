// Package e2e tests the built program against real libvirt, guests and Temporal. Its tests have the
// build tag lab, and run under test/lab/run: see `make test-lab` and `make test-slow`.
package e2e
