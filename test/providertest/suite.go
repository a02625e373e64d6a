// Package providertest has the contract tests that every provider must pass, and helpers for testing code that uses a provider.
package providertest

import (
	"testing"

	"github.com/drover-vm/drover/internal/provider"
)

// Subject is a provider under test. Its hypervisor must have only an empty Pool.
type Subject struct {
	Store  provider.Store
	Driver provider.Driver
	// SetPower makes a running machine Stopped, Paused or Absent, without using the provider. Its volumes are kept.
	SetPower func(uuid string, power provider.Power)
	// Cloud is true for an OpenStack project. It must have an external network and two flavors: 1 CPU with 32MiB, and 2 CPUs with 48MiB.
	Cloud bool
}

type suite struct {
	Runner
	setPower func(uuid string, power provider.Power)
}

// Run runs the contract tests on a provider. Every change is made twice, and each test must leave nothing behind.
func Run(t *testing.T, open func(*testing.T) Subject) {
	for _, c := range []struct {
		name string
		run  func(suite)
	}{
		{"lifecycle", suite.lifecycle},
		{"records", suite.records},
		{"leases", suite.leases},
		{"a raced lock has one winner", suite.racedLock},
		{"a cancelled context stops a change", suite.cancelledContext},
		{"an interrupted upload can be retried", suite.interruptedUpload},
		{"cache entries", suite.cacheEntries},
		{"an image's version changes with its content", suite.imageVersions},
		{"a root disk becomes a layer", suite.layers},
		{"reservations follow the record", suite.reservations},
		{"a network in use stays", suite.networkInUse},
		{"only a stopped machine is resized", suite.resize},
		{"a stopped machine takes new and larger devices", suite.addDevices},
		{"a running machine takes new devices", suite.plugDevices},
		{"a running machine loses an interface and its network", suite.removeNIC},
		{"a renamed machine keeps its objects", suite.rename},
		{"a replacement keeps its extra disks", suite.replaceKeepsDisks},
		{"snapshots", suite.snapshots},
		{"half-deleted machines", suite.halfDeleted},
		{"a foreign volume", suite.foreignVolume},
		{"a foreign domain and network", suite.foreignDomainAndNetwork},
	} {
		t.Run(c.name, func(t *testing.T) {
			subject := open(t)
			s := suite{Runner{Store: subject.Store, Driver: subject.Driver, T: t, Cloud: subject.Cloud}, subject.SetPower}
			t.Cleanup(func() { s.WantObjects() })
			c.run(s)
		})
	}
}
