package terraform

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/gocty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/record"
)

// Outputs are a stack's addresses, as Terraform output values.
type Outputs map[string]cty.Value

// Value is an output, or a part of one.
type Value struct{ value cty.Value }

// caaspOutputs maps a group to the name of its output in the CaaSP systems.
var caaspOutputs = map[string]string{"master": "ip_masters", "worker": "ip_workers", "lb": "ip_load_balancer"}

// OutputsOf returns an output ip_GROUP for each group. A stack with a `master` group also gets the outputs of the CaaSP systems, and
// one with a `controller` group gets the output of the kubernetes system.
func OutputsOf(rec *record.Record) Outputs {
	addresses := map[string]map[string]cty.Value{}
	for _, group := range rec.Groups {
		addresses[group] = map[string]cty.Value{}
	}
	for _, m := range rec.Machines {
		if address := m.NICs[0].Address; address.IsValid() {
			addresses[m.Group][m.Hostname] = cty.StringVal(address.String())
		}
	}
	outputs := Outputs{}
	if slices.Contains(rec.Groups, "master") {
		for group, name := range caaspOutputs {
			outputs[name] = cty.ObjectVal(addresses[group])
		}
	}
	if slices.Contains(rec.Groups, "controller") {
		outputs["ip"] = interfaces(rec)
	}
	for _, group := range rec.Groups {
		outputs["ip_"+group] = cty.ObjectVal(addresses[group])
	}
	return outputs
}

// nicAttributes are the attributes of the Terraform provider's network_interface that Drover has values for.
type nicAttributes struct {
	Addresses   []string `cty:"addresses"`
	Bridge      string   `cty:"bridge"`
	Hostname    string   `cty:"hostname"`
	MAC         string   `cty:"mac"`
	NetworkID   string   `cty:"network_id"`
	NetworkName string   `cty:"network_name"`
}

// interfaces returns one list of network interfaces for each machine.
func interfaces(rec *record.Record) cty.Value {
	listType, _ := gocty.ImpliedType([]nicAttributes{}) // cannot fail: the type has only strings
	var machines []cty.Value
	for _, m := range rec.Machines {
		var nics []nicAttributes
		for _, nic := range m.NICs {
			network := rec.Network(nic.Network)
			attributes := nicAttributes{
				Addresses: []string{}, Bridge: network.Bridge, Hostname: m.Hostname, MAC: strings.ToUpper(nic.MAC),
				NetworkID: network.UUID, NetworkName: network.Name + network.Existing,
			}
			if nic.Address.IsValid() {
				attributes.Addresses = []string{nic.Address.String()}
			}
			nics = append(nics, attributes)
		}
		list, _ := gocty.ToCtyValue(nics, listType)
		machines = append(machines, list)
	}
	return cty.TupleVal(machines)
}

func (o Outputs) names() []string { return slices.Sorted(maps.Keys(o)) }

// Find returns an output by its name, or a part of one by a path such as ip[0][0].mac.
func (o Outputs) Find(path string) (Value, error) {
	steps, diagnostics := hclsyntax.ParseTraversalAbs([]byte(path), "", hcl.InitialPos)
	if diagnostics.HasErrors() || o[steps.RootName()].IsNull() {
		return Value{}, fault.Permanent("there is no output %q", path).Try("the outputs are %s", strings.Join(o.names(), ", "))
	}
	value, diagnostics := steps.TraverseAbs(&hcl.EvalContext{Variables: o})
	if diagnostics.HasErrors() {
		return Value{}, fault.Permanent("there is no %s", path).Try("`drover output %s` shows what it has", steps.RootName())
	}
	return Value{value}, nil
}

// MarshalJSON returns what `terraform output -json` prints.
func (o Outputs) MarshalJSON() ([]byte, error) {
	type output struct {
		Sensitive bool     `json:"sensitive"`
		Type      cty.Type `json:"type"`
		Value     Value    `json:"value"`
	}
	all := map[string]output{}
	for name, value := range o {
		all[name] = output{Type: value.Type(), Value: Value{value}}
	}
	return json.Marshal(all)
}

// String returns what `terraform output` prints.
func (o Outputs) String() string {
	var text strings.Builder
	for _, name := range o.names() {
		fmt.Fprintf(&text, "%s = %s\n", name, Value{o[name]})
	}
	return text.String()
}

// MarshalJSON returns what `terraform output -json NAME` prints.
func (v Value) MarshalJSON() ([]byte, error) { return ctyjson.Marshal(v.value, v.value.Type()) }

// Raw returns what `terraform output -raw NAME` prints. It reports false for a map or a list.
func (v Value) Raw() (string, bool) {
	text, err := convert.Convert(v.value, cty.String)
	if err != nil {
		return "", false
	}
	return text.AsString(), true
}

// String returns what `terraform output NAME` prints.
func (v Value) String() string {
	t := v.value.Type()
	if t == cty.String {
		return fmt.Sprintf("%q", v.value.AsString())
	}
	var lines strings.Builder
	for key, part := range v.value.Elements() {
		text := strings.ReplaceAll(Value{part}.String(), "\n", "\n  ")
		if t.IsObjectType() {
			fmt.Fprintf(&lines, "\n  %q = %s", key.AsString(), text)
		} else {
			fmt.Fprintf(&lines, "\n  %s,", text)
		}
	}
	if lines.Len() > 0 {
		lines.WriteString("\n")
	}
	switch {
	case t.IsObjectType():
		return "{" + lines.String() + "}"
	case t.IsListType():
		return "tolist([" + lines.String() + "])"
	}
	return "[" + lines.String() + "]"
}
