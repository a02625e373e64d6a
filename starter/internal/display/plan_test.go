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
