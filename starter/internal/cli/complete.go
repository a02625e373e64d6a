package cli

import (
	"context"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/starter/internal/ops"
)

// completionTimeout limits how long the Tab key waits for a hypervisor.
const completionTimeout = 2 * time.Second

// names lists the stack's machines and groups. It reads the stack file, or asks the hypervisor if the file cannot be loaded.
func names(ctx context.Context, source stack.Options) (machines, groups []string) {
	if s, err := stack.Load(source); err == nil {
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
	_ = ops.WithExisting(ctx, source, func(s ops.Existing) error { // a shell has nowhere to show an error
		for _, m := range s.Record.Machines {
			machines = append(machines, m.Hostname)
		}
		groups = s.Record.Groups
		return nil
	})
	return machines, groups
}

// completeMachine completes a command's first argument with the stack's machines.
func completeMachine(source *stack.Options) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		machines, _ := names(cmd.Context(), *source)
		return offer(machines, args, typed)
	}
}

func completeMachinesAndGroups(source *stack.Options) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		machines, groups := names(cmd.Context(), *source)
		return offer(slices.Concat(groups, machines), args, typed)
	}
}

// completeHost offers the stack's hosts. It reads the stack file, or asks the hypervisor if the file lists none.
func completeHost(source *stack.Options) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		if s, err := stack.Locate(*source); err == nil && len(s.Libvirt.HostNames) > 0 {
			return offer(s.Libvirt.HostNames, nil, typed)
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		var hosts []string
		_ = ops.WithExisting(ctx, *source, func(s ops.Existing) error { // a shell has nowhere to show an error
			for _, host := range s.Record.Hosts {
				hosts = append(hosts, host.Name)
			}
			return nil
		})
		return offer(hosts, nil, typed)
	}
}

// completeExec completes the names before `--`. It offers nothing for the command after it.
func completeExec(source *stack.Options) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		// Cobra has also parsed the line with a `--` at its end, so only an earlier one can be the user's.
		if dash := cmd.ArgsLenAtDash(); dash >= 0 && dash < len(args) {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		machines, groups := names(cmd.Context(), *source)
		return offer(slices.Concat([]string{ops.AllMachines}, groups, machines), args, typed)
	}
}

// completeLocation completes "MACHINE:" and local paths.
func completeLocation(source *stack.Options) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		if ops.ParseLocation(typed).Machine != "" {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		machines, _ := names(cmd.Context(), *source)
		offered, _ := offer(machines, nil, typed)
		if len(offered) == 0 {
			return nil, cobra.ShellCompDirectiveDefault
		}
		for i := range offered {
			offered[i] += ":"
		}
		// A shell adds no files to a list that is not empty.
		entries, _ := os.ReadDir(".")
		for _, entry := range entries {
			if name := entry.Name(); strings.HasPrefix(name, typed) && !strings.HasPrefix(name, ".") {
				offered = append(offered, name)
			}
		}
		return offered, cobra.ShellCompDirectiveNoSpace
	}
}

// offer returns the names that start with what the user has typed, and that are not already among the arguments.
func offer(names, given []string, typed string) ([]string, cobra.ShellCompDirective) {
	skip := func(name string) bool { return !strings.HasPrefix(name, typed) || slices.Contains(given, name) }
	return slices.DeleteFunc(names, skip), cobra.ShellCompDirectiveNoFileComp
}
