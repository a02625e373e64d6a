package cloudplan

import (
	"strings"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
)

// Capabilities describes what the OpenStack provider can do.
var Capabilities = provider.Capabilities{
	SeparateNetworks: true, AssignsMACs: true, AssignsIDs: true, ConfiguresGuestNetwork: true, MetadataService: true, MultipartUserData: true,
}

// planner implements provider.Planner.
type planner struct {
	*provider.Draft
	cloud *Cloud
}

// Planner implements provider.Details.
func (c *Cloud) Planner(d *provider.Draft) provider.Planner { return planner{d, c} }

func (p planner) Begin() {
	if p.KeyLost { // replacing the machines would not help, since a new key could not be read either
		p.Refuse(KeyLost(p.Old))
		return
	}
	p.securityGroup()
}

func (p planner) CheckMachine(old, next *record.Machine, _ *spec.Profile) {
	p.checkAddedPorts(old, next)
	p.checkCopies(old, next)
	p.checkRecreate(old, next)
}

func (p planner) Finish() {
	p.securityRules()
	for i, want := range p.Stack.Machines {
		m := &p.Next.Machines[i]
		if base := p.Next.Base(m.Image); base != nil && p.Survey.Machines[m.UUID].Disk == 0 && p.cloud.Servers[m.UUID].Flavor == "" {
			p.checkBase(m, base, p.Stack.ProfileOf(want).Image)
		}
	}
}

// AllowDownloads is the remedy for a cloud that forbids image downloads.
const AllowDownloads = "ask the cloud's operator to let members download their own images (Glance's policy download_image)"

// KeyLost is the error for work that needs the stack's secret key, on a cloud that does not let Drover read it.
func KeyLost(rec *record.Record) error {
	return fault.Permanent("Drover cannot read the secret key of stack %s, since the cloud forbids image downloads", rec.Stack).
		Try("%s; `drover down` works without the key", AllowDownloads)
}

// Orphaned returns the value for Survey.Orphaned. servers are the names of the remaining servers of a stack that has no record.
func Orphaned(stack string, servers []string) error {
	if len(servers) == 0 {
		return nil
	}
	return fault.Permanent("the stack has no record in Glance, so Drover cannot tell what it owns, but these servers are left of it: %s", strings.Join(servers, ", ")).
		Try("if `openstack image list` shows drover-record-%[1]s, hide it again with `openstack image set --hidden drover-record-%[1]s`; "+
			"if it was deleted, remove the servers by hand, and then the ports, volumes, networks and images whose names start with %[1]s-", stack)
}
