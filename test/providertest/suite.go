// Package providertest is the contract that every provider keeps, and the means to test what stands on one.
package providertest

import (
	"testing"

	"github.com/drover-vm/drover/internal/provider"
)

// Subject is a provider under test, on a hypervisor that holds nothing but an empty Pool.
type Subject struct {
	Store  provider.Store
	Driver provider.Driver
	// SetPower leaves a running machine Stopped, Paused or Absent, behind the provider's back. Its volumes stay.
	SetPower func(uuid string, power provider.Power)
	// Cloud says that it is an OpenStack project, with an external network, and flavors of 1 CPU with 32MiB and 2 with 48MiB.
	Cloud bool
}

type suite struct {
	Runner
	setPower func(uuid string, power provider.Power)
}

// Run holds a provider to the contract. Every change is made twice, and each case must leave nothing.
func Run(t *testing.T, open func(*testing.T) Subject) {
	for _, c := range []struct {
		name string
		run  func(suite)
	}{
		{"whole life", suite.wholeLife},
		{"records", suite.records},
		{"leases", suite.leases},
		{"a raced lock has one winner", suite.racedLock},
		{"an ended context stops a change", suite.endedContext},
		{"a cut upload is redone", suite.cutUpload},
		{"reservations follow the record", suite.reservations},
		{"a network in use stays", suite.networkInUse},
		{"only a stopped machine is resized", suite.resize},
		{"a stopped machine takes new and larger devices", suite.reshape},
		{"a replacement keeps its extra disks", suite.handOn},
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
