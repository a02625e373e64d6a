package ops

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
)

// ListedStack is a summary of one stack.
type ListedStack struct {
	Stack    string    `json:"stack"`
	Owner    string    `json:"owner"`
	Created  time.Time `json:"created,omitzero"`
	Machines int       `json:"machines"`
	Running  int       `json:"running"`
	Ready    int       `json:"ready"`
	LockedBy string    `json:"locked_by"`
	Expires  time.Time `json:"expires,omitzero"`
	// Error says why the stack cannot be read. Its counts are then 0.
	Error string `json:"error,omitempty"`
}

// List summarises every stack on a hypervisor. For a stack that cannot be read, it reports a warning and sets Error.
func List(ctx context.Context, source stack.Options, report func(Event)) ([]ListedStack, error) {
	s, err := locateHypervisor(source)
	if err != nil {
		return nil, err
	}
	p, err := open(spec.Locate(s).Target)
	if err != nil {
		return nil, err
	}
	defer p.Close()
	records, err := p.Store.List(ctx)
	if err != nil {
		return nil, err
	}
	stacks := []ListedStack{}
	for _, rec := range records {
		listed, err := listStack(ctx, p, rec)
		if fault.IsPermanent(err) { // one broken stack must not hide the others
			listed = ListedStack{Stack: rec.Stack, Owner: rec.Owner, Created: rec.Created, Expires: rec.Expires, Error: err.Error()}
			report(Event{Kind: Warning, Text: strings.TrimSuffix(fmt.Sprintf("stack %s: %v: %s", rec.Stack, err, fault.Remedy(err)), ": ")})
		} else if err != nil {
			return nil, fmt.Errorf("stack %s: %w", rec.Stack, err)
		}
		stacks = append(stacks, listed)
	}
	return stacks, nil
}

func listStack(ctx context.Context, p *provider.Provider, rec *record.Record) (ListedStack, error) {
	if rec.Unreadable != nil {
		return ListedStack{}, rec.Unreadable
	}
	current, err := provider.CurrentRecord(ctx, p.Driver, rec)
	if err != nil {
		return ListedStack{}, err
	}
	status, err := statusOf(ctx, p, current)
	listed := ListedStack{Stack: status.Stack, Owner: status.Owner, Created: status.Created, Machines: len(status.Machines), LockedBy: status.LockedBy, Expires: status.Expires}
	for _, m := range status.Machines {
		if m.Power == provider.Running {
			listed.Running++
		}
		if m.Ready {
			listed.Ready++
		}
	}
	return listed, err
}
