// Package e2e tests the built program against real libvirt, guests and Temporal. Its tests have the
// build tag lab, and run only in a lab: see `make test-lab` and `make test-slow`.
//
// `make test-lab` runs each test in a lab of its own, beside other tests. So a test must also pass on a busy CPU.
// A test that boots a real guest must be named TestGuest..., or TestSlow... in a file with the build tag slow.
package e2e
