package cloudplan_test

import (
	"crypto/rand"
	"testing"
	"time"

	"github.com/drover-vm/drover/internal/heal"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider/openstack/cloudplan"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/test/check"
)

// planHealersReplacement brings a stack up, lets change edit the cloud, and plans a healer's replacement of s-web-0.
func planHealersReplacement(t *testing.T, change func(*cloudplan.Cloud)) (*plan.RepairPlan, error) {
	p := newProject(t)
	p.heal = &stack.Heal{Every: time.Minute, After: time.Minute, Replace: true}
	p.cloud.Keypairs = []cloudplan.Keypair{{Resource: cloudplan.Resource{ID: "ops", Name: "ops"}, PublicKey: "the first key"}}
	named := func(s *stack.Settings) { s.OpenStack.Flavor, s.OpenStack.Keypair = "small", "ops" }
	p.up(named)
	p.Record.Heal.Applied, p.Stored = true, p.Record
	change(p.cloud)
	return plan.Repair(plan.Desired{Stack: p.compile(named), Nonce: rand.Text()}, p.Actual, heal.Repair{Action: heal.Replace, Machines: []string{"s-web-0"}})
}

func TestAHealerReplacesAServerOnlyWithTheSameImageFlavorAndKeypair(t *testing.T) {
	same := check.Must(planHealersReplacement(t, func(*cloudplan.Cloud) {}))(t)
	check.Equal(t, "the machines to replace", same.Record.Heal.Replacing, []string{"s-web-0"})

	for name, change := range map[string]func(*cloudplan.Cloud){
		"image":   func(c *cloudplan.Cloud) { c.Images[0].ID = "rebuilt" },
		"flavor":  func(c *cloudplan.Cloud) { c.Flavors[1].ID, c.Flavors[1].CPUs = "resized", 2 },
		"keypair": func(c *cloudplan.Cloud) { c.Keypairs[0].PublicKey = "the second key" },
	} {
		t.Run(name, func(t *testing.T) {
			_, err := planHealersReplacement(t, change)
			check.Permanent(t, err, "s-web-0 is not replaced, because the cloud now has another image, flavor or keypair")
		})
	}
}
