package display

import (
	"strings"
	"testing"

	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/test/check"
)

func TestOnlyAnUpdateIsLabelledLive(t *testing.T) {
	var out strings.Builder
	Plan(&out, &plan.Plan{Changes: []plan.Change{
		{Action: plan.Create, Kind: plan.Machine, Name: "a", Cost: plan.Live},
		{Action: plan.Stop, Kind: plan.Machine, Name: "b", Cost: plan.Live},
		{Action: plan.Remove, Kind: plan.Network, Name: "c", Cost: plan.Live},
		{Action: plan.Update, Kind: plan.Machine, Name: "d", Cost: plan.Live},
		{Action: plan.Restart, Kind: plan.Machine, Name: "e", Cost: plan.NeedsRestart},
		{Action: plan.Remove, Kind: plan.Machine, Name: "f", Cost: plan.LosesData},
	}})
	check.Equal(t, "the plan", out.String(), `ACTION   KIND     NAME  COST             DETAILS
create   machine  a     -
stop     machine  b     -
remove   network  c     -
update   machine  d     live
restart  machine  e     needs a restart
remove   machine  f     loses data
`)
}

func TestAPlanNamesItsHosts(t *testing.T) {
	var out strings.Builder
	p := &plan.Plan{Unreachable: []plan.Unreachable{{Host: "kvm3", Cause: "no\nanswer", Machines: []string{"b", "c"}}}}
	Plan(&out, p)
	const away = "Host kvm3 is out of reach: no answer\n  The state of b and c is unknown.\n"
	check.Equal(t, "the plan with no changes", out.String(), away+"No changes on the other hosts.\n")

	out.Reset()
	p.Changes = []plan.Change{
		{Action: plan.Update, Kind: plan.Network, Name: "n", Cost: plan.Live},
		{Action: plan.Move, Kind: plan.Machine, Name: "a", Host: "kvm2", Cost: plan.Live, Reasons: []string{"kvm1 -> kvm2"}},
	}
	Plan(&out, p)
	check.Equal(t, "the plan", out.String(), away+`ACTION  KIND     NAME  HOST  COST  DETAILS
update  network  n     -     live
move    machine  a     kvm2  live  kvm1 -> kvm2
`)
}
