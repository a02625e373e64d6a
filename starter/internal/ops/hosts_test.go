package ops

import (
	"testing"

	"github.com/drover-vm/drover/internal/engine"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/test/check"
)

func withSecondHost(second string) *stack.Stack {
	const first = "qemu+ssh://kvm1/system"
	return &stack.Stack{Name: "s", Libvirt: stack.Libvirt{
		URI: first, HostNames: []string{"kvm1", "kvm2"}, Hosts: map[string]stack.Host{"kvm1": {URI: first}, "kvm2": {URI: second}},
	}}
}

func TestWithoutMakesAnotherRequestForTheSameWorkflow(t *testing.T) {
	s := withSecondHost("qemu+ssh://kvm2/system")
	request := func(without ...string) Request { return check.Must(DownRequest(s, Options{Without: without}, "q"))(t) }
	plain, without := request(), request("kvm2", " kvm1", "kvm2")
	check.Equal(t, "the hosts", without.Input.Stack.Target.Without, []string{"kvm1", "kvm2"})
	check.Equal(t, "the workflow ID", without.ID, plain.ID)
	check.Equal(t, "it would join a plain run", without.Memo.Digest == plain.Memo.Digest, false)
	check.Equal(t, "the digest for another order", request("kvm1", "kvm2").Memo.Digest, without.Memo.Digest)
}

func TestTheDefaultTaskQueueRefusesWhatIsLocalOnAnyHost(t *testing.T) {
	_, err := DownRequest(withSecondHost("qemu:///system"), Options{}, engine.DefaultTaskQueue)
	check.Permanent(t, err, "give libvirt.hosts.kvm2.uri a host")

	s := spec.Locate(withSecondHost("qemu+ssh://kvm2/system"))
	s.Gateway = &spec.Gateway{Image: spec.Image{Label: "gateway.qcow2", Local: true}}
	check.Permanent(t, checkPortable(s, engine.DefaultTaskQueue), "gateway.qcow2 is a local file")
}

func TestThePlaceOfAPlanIsItsHostsThatAnswer(t *testing.T) {
	target := spec.Locate(withSecondHost("qemu+ssh://kvm2/system")).Target
	p := &plan.Plan{Changes: []plan.Change{{Host: "kvm3"}, {Host: "kvm1"}, {}}}
	check.Equal(t, "the place", place(target, p), "kvm1, kvm2 and kvm3")
	p.Unreachable = []plan.Unreachable{{Host: "kvm2"}}
	check.Equal(t, "the place without kvm2", place(target, p), "kvm1 and kvm3")
}

func TestStatusWarnsOfAGatewayOnlyIfItIsNeeded(t *testing.T) {
	status := StackStatus{Machines: []MachineStatus{{}}, Hosts: []HostStatus{
		{Name: "kvm1", Gateway: "g1", GatewayPower: provider.Running},
		{Name: "kvm2", Gateway: "g2", GatewayPower: provider.Absent},
		{Name: "kvm3", Gateway: "g3", GatewayPower: provider.Unknown, Unreachable: "no answer"},
	}}
	const away = "host kvm3 is out of reach, so the state of its machines is unknown: no answer"
	check.Equal(t, "the warnings", status.Warnings(), []string{
		"the gateway g2 is absent, so the machines on kvm2 cannot reach those on other hosts; `drover up` creates it", away,
	})
	status.Machines[0].StoppedOnPurpose = true
	check.Equal(t, "the warnings for a stopped stack", status.Warnings(), []string{away})
}
