package terraform

import (
	"encoding/json"
	"net/netip"
	"testing"

	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/test/check"
)

// withOneMachine returns the outputs of a stack whose first group has a machine.
func withOneMachine(groups ...string) Outputs {
	return OutputsOf(&record.Record{
		Groups: groups, Networks: []record.Network{{Name: "s-network", UUID: "id"}},
		Machines: []record.Machine{{
			ID: spec.ID{Group: groups[0]}, Hostname: "s-0", NICs: []record.NIC{{MAC: "52:54:0a:00:00:02", Address: netip.MustParseAddr("10.0.0.2")}},
		}},
	})
}

func TestEachSystemHasItsOutputs(t *testing.T) {
	check.Equal(t, "any stack", withOneMachine("web", "worker").names(), []string{"ip_web", "ip_worker"})
	check.Equal(t, "caasp", withOneMachine("master").names(), []string{"ip_load_balancer", "ip_master", "ip_masters", "ip_workers"})
	check.Equal(t, "kubernetes", withOneMachine("controller", "worker").names(), []string{"ip", "ip_controller", "ip_worker"})
}

// The expected texts are what OpenTofu prints for outputs with these values.
func TestOutputsAreWrittenAsTerraformWritesThem(t *testing.T) {
	outputs := withOneMachine("master")
	delete(outputs, "ip_master")
	delete(outputs, "ip_workers")
	text, err := json.Marshal(outputs)
	check.NoError(t, err)
	check.Equal(t, "JSON", string(text), `{"ip_load_balancer":{"sensitive":false,"type":["object",{}],"value":{}},`+
		`"ip_masters":{"sensitive":false,"type":["object",{"s-0":"string"}],"value":{"s-0":"10.0.0.2"}}}`)
	check.Equal(t, "text", outputs.String(), "ip_load_balancer = {}\nip_masters = {\n  \"s-0\" = \"10.0.0.2\"\n}\n")

	ip, err := withOneMachine("controller").Find("ip")
	check.NoError(t, err)
	check.Equal(t, "ip", ip.String(), `[
  tolist([
    {
      "addresses" = tolist([
        "10.0.0.2",
      ])
      "bridge" = ""
      "hostname" = "s-0"
      "mac" = "52:54:0A:00:00:02"
      "network_id" = "id"
      "network_name" = "s-network"
    },
  ]),
]`)
}

func TestOnlyASingleValueIsRaw(t *testing.T) {
	outputs := withOneMachine("controller")
	for path, want := range map[string]string{
		"ip_controller.s-0": "10.0.0.2", `ip_controller["s-0"]`: "10.0.0.2", "ip[0][0].addresses[0]": "10.0.0.2", "ip_controller": "", "ip": "",
	} {
		value, err := outputs.Find(path)
		check.NoError(t, err)
		text, single := value.Raw()
		check.Equal(t, path, text, want)
		check.Equal(t, path+" is single", single, want != "")
	}
	for _, path := range []string{"", "nothing", "ip[1]", "ip_controller.other", "ip["} {
		if _, err := outputs.Find(path); err == nil {
			t.Errorf("%q is found", path)
		}
	}
}
