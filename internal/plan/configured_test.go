package plan_test

import (
	"testing"

	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/test/check"
	pt "github.com/drover-vm/drover/test/providertest"
)

// configuredStack has a group whose network_config fixes an address, after a group that takes the lowest free one.
func configuredStack(text string, nic stack.ConfiguredNIC, edits ...pt.Edit) *stack.Stack {
	s := withCIDR(pt.Stack("s", pt.One("first"), pt.One("box", append(edits, func(s *settings) { s.NetworkConfig.Text = text })...)), "10.1.0.0/24")
	s.Groups[1].Machines[0].Configured = []stack.ConfiguredNIC{nic}
	return s
}

func TestANewMachineGetsWhatItsNetworkConfigFixes(t *testing.T) {
	runner, _ := newRunner(t)
	job := runner.Up(configuredStack("one", stack.ConfiguredNIC{Address: ip("10.1.0.2"), MAC: "52:54:00:aa:00:01"}))
	check.Equal(t, "its interface", job.Machine(1).NICs, []record.NIC{{Address: ip("10.1.0.2"), MAC: "52:54:00:aa:00:01"}})
	check.Equal(t, "the other machine's address", job.Machine(0).NICs[0].Address, ip("10.1.0.3"))

	moved := stack.ConfiguredNIC{Address: ip("10.1.0.50")}
	job = runner.Plan(configuredStack("two", moved))
	check.Equal(t, "while it is only stale", job.Machine(1).NICs[0].Address, ip("10.1.0.2"))
	check.Equal(t, "warnings", len(job.Warnings), 0)

	job = runner.Up(configuredStack("two", moved, func(s *settings) { s.OnChange = stack.Replace }))
	check.Equal(t, "its replacement's address", job.Machine(1).NICs[0].Address, ip("10.1.0.50"))
}

// An earlier Drover ignored the address in a network_config.
func TestAMachineThatWasGivenAnotherAddressIsLeftAlone(t *testing.T) {
	runner, _ := newRunner(t)
	runner.Up(configuredStack("one", stack.ConfiguredNIC{}))
	job := runner.Plan(configuredStack("one", stack.ConfiguredNIC{Address: ip("10.1.0.50"), MAC: "52:54:00:aa:00:01"}))
	runner.WantChanges(job)
	check.Equal(t, "stale machines", len(job.Stale), 0)
	check.Equal(t, "warnings", job.Warnings, []string{
		"s-box has the address 10.1.0.50 in its network_config, but Drover looks for it at 10.1.0.3; `drover replace s-box` recreates it at 10.1.0.50",
	})
	refuses(runner, configuredStack("two", stack.ConfiguredNIC{Address: ip("10.1.0.2")}, func(s *settings) { s.OnChange = stack.Replace }),
		"s-first and s-box would both have the address 10.1.0.2")
}
