package ops

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/live"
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
	// Hosts is set if the stack or the stack file has several. Unknown counts the machines whose hosts are out of reach.
	Hosts   []string `json:"hosts,omitempty"`
	Unknown int      `json:"unknown,omitempty"`
	// Error says why the stack cannot be read. Its counts are then 0.
	Error string `json:"error,omitempty"`
}

// List summarises every stack on the hypervisors that source names. For a stack that cannot be read, it reports a warning and sets Error.
func List(ctx context.Context, source stack.Options, report func(Event)) ([]ListedStack, error) {
	s, err := locateHypervisor(source)
	if err != nil {
		return nil, err
	}
	l := lister{located: spec.Locate(s), report: report, stacks: []ListedStack{}, seen: map[string]bool{}}
	if err := withHosts(ctx, l.located.Target, report, func(host openHost) error { return l.addHost(ctx, host) }); err != nil {
		return nil, err
	}
	slices.SortStableFunc(l.stacks, func(a, b ListedStack) int { return strings.Compare(a.Stack, b.Stack) })
	return l.stacks, nil
}

// lister collects the stacks of one or more hypervisors.
type lister struct {
	located *spec.Stack
	report  func(Event)
	stacks  []ListedStack
	// seen has the ID of each stack on several hosts that is listed.
	seen map[string]bool
}

func (l *lister) addHost(ctx context.Context, host openHost) error {
	records, err := host.Store.List(ctx)
	if err != nil {
		return err
	}
	for _, rec := range records {
		var listed ListedStack
		several := rec.Revision != 0 && rec.Unreadable == nil
		switch {
		case !several:
			listed, err = listStack(ctx, host.Provider, rec)
		case l.seen[rec.ID]:
			continue
		default:
			l.seen[rec.ID] = true
			listed, err = l.listWhole(ctx, host.Host, rec.Stack)
		}
		if fault.IsPermanent(err) || err != nil && several && ctx.Err() == nil { // one broken stack must not hide the others
			listed = ListedStack{Stack: rec.Stack, Owner: rec.Owner, Created: rec.Created, Expires: rec.Expires, Error: err.Error()}
			l.report(Event{Kind: Warning, Text: "stack " + rec.Stack + ": " + fault.WithRemedy(err)})
		} else if err != nil {
			return fmt.Errorf("stack %s: %w", rec.Stack, err)
		}
		if len(listed.Hosts) == 0 && host.Name != "" {
			listed.Hosts = []string{host.Name}
		}
		l.stacks = append(l.stacks, listed)
	}
	return nil
}

// listWhole summarises a stack on several hosts, of which one is known.
func (l *lister) listWhole(ctx context.Context, known spec.Host, name string) (ListedStack, error) {
	target := l.located.Target
	if name != l.located.Name { // Another stack has its own list of hosts.
		target = target.On(known)
	}
	p, err := openStack(ctx, name, target)
	if err != nil {
		return ListedStack{}, err
	}
	defer p.Close()
	s, err := live.LoadStored(ctx, p, name)
	if err != nil {
		return ListedStack{}, err
	}
	listed, err := listStack(ctx, p, s.Record)
	if listed.Unknown > 0 {
		l.report(Event{Kind: Warning, Text: fmt.Sprintf("stack %s: the state of %s is unknown, because not all its hosts answer", name, Count(listed.Unknown, "machine"))})
	}
	return listed, err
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
	for _, host := range rec.Hosts {
		listed.Hosts = append(listed.Hosts, host.Name)
	}
	for _, m := range status.Machines {
		if m.Power == provider.Unknown {
			listed.Unknown++
		}
		if m.Power == provider.Running {
			listed.Running++
		}
		if m.Ready {
			listed.Ready++
		}
	}
	return listed, err
}
