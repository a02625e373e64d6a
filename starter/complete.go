package starter

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/drover-vm/drover/stack"
)

// completionTimeout bounds how long the Tab key waits for a hypervisor.
const completionTimeout = 2 * time.Second

// names lists the stack's machines and groups: from its file if that loads, else from its hypervisor.
func (f *stackFlags) names(ctx context.Context) (machines, groups []string) {
	if s, err := stack.Load(f.Options); err == nil {
		for _, g := range s.Groups {
			groups = append(groups, g.Name)
			for _, m := range g.Machines {
				machines = append(machines, m.Hostname)
			}
		}
		return machines, groups
	}
	ctx, cancel := context.WithTimeout(ctx, completionTimeout)
	defer cancel()
	_ = f.withExisting(ctx, func(s existing) error { // a shell has nowhere to show an error
		for _, m := range s.Record.Machines {
			machines = append(machines, m.Hostname)
		}
		groups = s.Record.Groups
		return nil
	})
	return machines, groups
}

// completeMachine completes a command's first argument.
func (f *stackFlags) completeMachine(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	machines, _ := f.names(cmd.Context())
	return offer(machines, args, typed)
}

func (f *stackFlags) completeMachinesAndGroups(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	machines, groups := f.names(cmd.Context())
	return offer(slices.Concat(groups, machines), args, typed)
}

func offer(names, given []string, typed string) ([]string, cobra.ShellCompDirective) {
	unfit := func(name string) bool { return !strings.HasPrefix(name, typed) || slices.Contains(given, name) }
	return slices.DeleteFunc(names, unfit), cobra.ShellCompDirectiveNoFileComp
}
