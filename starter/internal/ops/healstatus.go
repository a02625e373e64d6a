package ops

import (
	"context"
	"errors"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/engine"
	"github.com/drover-vm/drover/internal/heal"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/workflows"
)

// healQueryTimeout limits the wait for a healer's answer. The rest of a status needs no Temporal, and must not hang with it.
const healQueryTimeout = 5 * time.Second

// HealStatus is what a stack's healer has seen and done.
type HealStatus struct {
	// Settings describes the key `heal`, such as "every 1m, after 3m". By is the user and host whose `up` has started the healer.
	Settings string `json:"settings"`
	By       string `json:"by"`
	// Running is true if the healer has answered. Otherwise Problem says why not, and the fields below are empty.
	Running bool   `json:"running"`
	Problem string `json:"problem"`
	// Checked is the time of the last check. Paused says why that check has seen no machine.
	Checked time.Time `json:"checked,omitzero"`
	Paused  string    `json:"paused"`
	// Repairing is the repair in progress, such as "restart shop-web-0".
	Repairing string          `json:"repairing"`
	Failed    []FailedMachine `json:"failed"`
	// Report has all this in sentences. It also names the last repair, and the machines that are unknown or left alone.
	Report []string `json:"report"`
}

// FailedMachine is a machine that a healer has found "off" or "failing".
type FailedMachine struct {
	Hostname  string    `json:"hostname"`
	Condition string    `json:"condition"`
	Cause     string    `json:"cause"`
	Since     time.Time `json:"since"`
	Tries     int       `json:"tries"`
	// Next is "start", "restart" or "replace", and Due is its earliest time. If a safety rule forbids a repair, Held names that rule.
	Next string    `json:"next"`
	Due  time.Time `json:"due,omitzero"`
	Held string    `json:"held"`
}

// healStatus asks a stack's healer. It never starts the engine, and returns nil for a stack without `heal`.
func healStatus(ctx context.Context, healing *record.Healing) *HealStatus {
	if healing == nil {
		return nil
	}
	status := &HealStatus{Settings: plan.HealText(&healing.Settings), By: healing.By, Failed: []FailedMachine{}, Report: []string{}}
	answer, err := queryHealer(ctx, activities.HealerID(healing.Workflow))
	_, notFound := errors.AsType[*serviceerror.NotFound](err)
	absent, stopped := notFound || err == nil && answer.Healing != healing.ID, errors.Is(err, engine.ErrNotRunning)
	switch {
	case (absent || stopped) && healing.By != Holder() && !engine.Shared():
		status.Problem = "it runs in the engine of " + healing.By + ", so only `drover status` there can show it"
	case stopped:
		status.Problem = "the engine is not running, so nothing is checked; `drover engine enable` keeps it running"
	case absent:
		status.Problem = "this Temporal does not run the healer; `drover up` starts it"
	case err != nil:
		status.Problem = "the healer does not answer: " + err.Error()
	default:
		status.add(answer)
	}
	return status
}

// queryHealer returns the zero status if the healer has ended.
func queryHealer(ctx context.Context, id string) (answer workflows.HealerStatus, err error) {
	ctx, cancel := context.WithTimeout(ctx, healQueryTimeout)
	defer cancel()
	home, err := engine.DefaultHome()
	if err != nil {
		return answer, err
	}
	c, err := engine.Attach(ctx, home)
	if err != nil {
		return answer, err
	}
	defer c.Close()
	response, err := c.Client.QueryWorkflowWithOptions(ctx, &client.QueryWorkflowWithOptionsRequest{
		WorkflowID: id, QueryType: workflows.HealthQuery, QueryRejectCondition: enums.QUERY_REJECT_CONDITION_NOT_OPEN,
	})
	if err != nil || response.QueryRejected != nil {
		return answer, err
	}
	return answer, response.QueryResult.Get(&answer)
}

func (s *HealStatus) add(answer workflows.HealerStatus) {
	state := answer.State
	s.Running, s.Checked, s.Paused, s.Report = true, state.Checked, state.Paused, state.Report(answer.Repair)
	if repair := answer.Repair; repair != nil {
		s.Repairing = string(repair.Action) + " " + heal.SomeOf(repair.Machines)
	}
	for _, m := range state.Machines {
		if !m.Failed() {
			continue
		}
		failed := FailedMachine{Hostname: m.Name, Condition: string(m.Condition), Cause: m.Cause, Since: m.Since, Tries: m.Tries, Next: string(m.Next), Held: m.Held}
		if m.Next != "" {
			failed.Due = m.Due
		}
		s.Failed = append(s.Failed, failed)
	}
}

// addHealing adds the healer's view to a status. A machine that fails its probes there is not ready.
func (s *StackStatus) addHealing(ctx context.Context, healing *record.Healing) {
	if s.Heal = healStatus(ctx, healing); s.Heal == nil || s.Heal.Paused != "" {
		return
	}
	causes := map[string]string{}
	for _, m := range s.Heal.Failed {
		if m.Condition == string(heal.Failing) {
			causes[m.Hostname] = m.Cause
		}
	}
	for i := range s.Machines {
		if m := &s.Machines[i]; m.Ready && causes[m.Hostname] != "" {
			m.Ready, m.Failure = false, causes[m.Hostname]
		}
	}
}
