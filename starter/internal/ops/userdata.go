package ops

import (
	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/live"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider/openstack"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/stack"
)

// Load is stack.Load, but it also renders the user-data, and refuses any that OpenStack's Nova would refuse.
func Load(source stack.Options) (*stack.Stack, error) {
	s, err := stack.Load(source)
	if err != nil || s.OpenStack == nil {
		return s, err
	}
	desire, err := desireOf(s, seal.NewKey())
	if err != nil {
		return nil, err
	}
	rec, err := plan.Offline(desire)
	if err != nil {
		return nil, err
	}
	var problems stack.Problems
	checked := map[int]bool{}
	for i, m := range desire.Stack.Machines {
		if checked[m.Profile] {
			continue
		}
		checked[m.Profile] = true
		want := live.Wanted{Stack: desire.Stack, Profile: desire.Stack.ProfileOf(m), Texts: desire.Texts}
		seed, err := (&live.Stack{Record: rec}).ForProvider(&rec.Machines[i], want).Render()
		if err != nil {
			continue // the machine's own step reports it, with the secrets masked
		}
		if _, err := openstack.UserData(seed); err != nil {
			problems = append(problems, stack.Problem{
				File: append(source.Files, stack.DefaultFile)[0], Key: "groups." + m.Group, Message: m.Hostname + ": " + err.Error() + ": " + fault.Remedy(err),
			})
		}
	}
	if len(problems) > 0 {
		return nil, problems
	}
	return s, nil
}
