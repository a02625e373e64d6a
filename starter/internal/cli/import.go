package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/shell"
	"github.com/drover-vm/drover/internal/terraform"
	"github.com/drover-vm/drover/starter/internal/display"
	"github.com/drover-vm/drover/starter/internal/ops"
)

const afterImport = `
Terraform still has these objects in its state, and ` + "`terraform destroy`" + ` would remove them. Remove them from the state
with the command below. Then delete them from the configuration, or ` + "`terraform apply`" + ` would try to recreate them:

  terraform state rm %s

Drover did not create these machines' SSH host keys, and has no login key for them. So ` + "`drover ssh`" + ` and the inventory
use your own keys, ~/.ssh/config and known_hosts, and ssh asks you to check a host key that it has not seen. Machines that
Drover adds or replaces get pinned host keys.
`

func (a *app) importCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import STATE --name NAME",
		Short: "Import running machines from a Terraform state",
		Long: "Write a stack file from a Terraform state, show what the new stack would own, and take those objects over.\n" +
			"The state must come from Terraform's libvirt provider, version 0.6 to 0.8. It is only read.\n" +
			"Domains, volumes and networks keep their names, and nothing is restarted.",
		Example: "  drover import terraform.tfstate --name shop --uri qemu+ssh://USER@HOST/system",
		Args:    cobra.ExactArgs(1),
	}
	in, out, yes := &terraform.Import{}, addOutputFlags(cmd), false
	cmd.Flags().StringVar(&in.Name, "name", "", "the new stack's `NAME`")
	cmd.Flags().StringVar(&in.URI, "uri", "", "the hypervisor's `URI` (default $LIBVIRT_DEFAULT_URI, else qemu:///system)")
	cmd.Flags().StringVar(&in.User, "user", "", "the `USER` to log in as (default: the first user in each machine's user-data)")
	addYesFlag(cmd, &yes)
	addAutoApprove(cmd, &yes)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if in.Name == "" {
			return fault.Permanent("the new stack needs a name").Try("add --name NAME")
		}
		if in.State, err = terraform.ReadState(args[0]); err != nil {
			return err
		}
		in.Output = out.path
		return ops.WithImport(in, func() error { return a.adopt(cmd.Context(), in, out, yes) })
	}
	return cmd
}

func (a *app) adopt(ctx context.Context, in *terraform.Import, out *outputFlags, yes bool) error {
	proposal, err := in.Propose(ctx)
	if err != nil {
		return err
	}
	if err := out.write(a.Out, proposal.Text); err != nil {
		return err
	}
	a.aimAtFile(out.path)
	results := a.Out
	if out.path == standardOutput {
		results = a.Err
	} else {
		fmt.Fprintf(a.Err, "Wrote %s.\n", out.path)
	}
	rows, adopted := [][]string{{"ACTION", "KIND", "NAME", "RESOURCE", "DETAILS"}}, 0
	for _, item := range proposal.Items {
		if rows = append(rows, []string{string(item.Action), item.Kind, item.Name, item.Resource, item.Note}); item.Action == terraform.Adopt {
			adopted++
		}
	}
	display.Table(results, rows)
	display.Warn(a.Err, a.aimAll(proposal.Warnings)...)

	if proposal.Done {
		fmt.Fprintf(results, "\nStack %s has these machines already.\n", in.Name)
	} else {
		if !yes {
			if err := a.ask(ctx, ops.Question{Effect: fmt.Sprintf("this makes stack %s the owner of %s, which `drover down` would remove", in.Name, ops.Count(adopted, "object"))}); err != nil {
				return err
			}
		}
		if err := in.Adopt(ctx, proposal); err != nil {
			return err
		}
		fmt.Fprintf(results, "\nStack %s now owns %s. Nothing was restarted. %s writes its inventory.\n", in.Name, ops.Count(adopted, "object"), a.aim("`drover up`"))
	}
	var addresses []string
	for _, address := range in.State.Addresses() {
		addresses = append(addresses, shell.Quote(address))
	}
	fmt.Fprintf(results, afterImport, strings.Join(addresses, " \\\n    "))
	return nil
}
