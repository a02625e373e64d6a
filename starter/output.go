package starter

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/record"
)

// addresses maps hostnames to addresses. It is the value of one output.
type addresses map[string]string

// output is one entry of `terraform output -json`.
type output struct {
	Sensitive bool       `json:"sensitive"`
	Type      objectType `json:"type"`
	Value     addresses  `json:"value"`
}

// objectType maps an object's attributes to their types.
type objectType map[string]string

// MarshalJSON writes the type as Terraform does.
func (t objectType) MarshalJSON() ([]byte, error) {
	return json.Marshal([]any{"object", map[string]string(t)})
}

func outputCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "output [NAME]",
		Short: "Print each group's addresses, as `terraform output` would",
		Long:  "Print an output ip_GROUP for each group: a map from hostname to address. With NAME, print that output's value alone.",
		Args:  cobra.MaximumNArgs(1),
	}
	flags, asJSON := addStackFlags(cmd), addJSONFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return flags.withExisting(cmd.Context(), func(s existing) error {
			rec, err := s.Addressed(cmd.Context())
			if err != nil {
				return err
			}
			return printOutputs(outputsOf(rec), args, *asJSON)
		})
	}
	return cmd
}

func outputsOf(rec *record.Record) map[string]output {
	outputs := map[string]output{}
	for _, group := range rec.Groups {
		outputs["ip_"+group] = output{Type: objectType{}, Value: addresses{}}
	}
	for _, m := range rec.Machines {
		if address := m.NICs[0].Address; address.IsValid() {
			group := outputs["ip_"+m.Group]
			group.Type[m.Hostname], group.Value[m.Hostname] = "string", address.String()
		}
	}
	return outputs
}

func printOutputs(outputs map[string]output, args []string, asJSON bool) error {
	names := slices.Sorted(maps.Keys(outputs))
	if len(args) == 0 {
		if asJSON {
			return printJSON(outputs)
		}
		for _, name := range names {
			fmt.Printf("%s = %s\n", name, outputs[name].Value)
		}
		return nil
	}
	one, ok := outputs[args[0]]
	if !ok {
		return fault.Permanent("there is no output %q", args[0]).Try("the outputs are %s", strings.Join(names, ", "))
	}
	if asJSON {
		return printJSON(one.Value)
	}
	fmt.Println(one.Value)
	return nil
}

// String writes the map as Terraform does. Hostnames and addresses need no escapes.
func (a addresses) String() string {
	if len(a) == 0 {
		return "{}"
	}
	var text strings.Builder
	for _, host := range slices.Sorted(maps.Keys(a)) {
		fmt.Fprintf(&text, "  %q = %q\n", host, a[host])
	}
	return "{\n" + text.String() + "}"
}
