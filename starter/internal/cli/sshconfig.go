package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/drover-vm/drover/internal/inventory"
	"github.com/drover-vm/drover/starter/internal/display"
	"github.com/drover-vm/drover/starter/internal/ops"
)

func (a *app) sshConfigCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ssh-config [MACHINE|GROUP...]",
		Short: "Print settings for ssh, scp, rsync and editors",
		Long: "Print an OpenSSH Host block for each machine, and write the key files that the blocks refer to.\n" +
			"A block has the machine's address, its login key, its host key and the jump host, if there is one.\n" +
			"For an editor, save the output as ~/.ssh/shop.conf, and put `Include shop.conf` at the top of ~/.ssh/config.",
		Example: "  drover ssh-config >ssh.conf\n  ssh -F ssh.conf shop-web-0\n  rsync -a -e 'ssh -F ssh.conf' site/ shop-web-0:site/",
	}
	source, asJSON := addStackFlags(cmd), addJSONFlag(cmd)
	cmd.ValidArgsFunction = completeMachinesAndGroups(source)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		hosts, err := ops.SSHHosts(cmd.Context(), *source, args)
		if err != nil {
			return err
		}
		for _, h := range hosts {
			if !h.Address.IsValid() {
				display.Warn(a.Err, h.Machine+" has no known address yet: run this command again when it has booted")
			}
		}
		if *asJSON {
			return a.printJSON(hosts)
		}
		text, err := inventory.SSHConfig(hosts)
		if err == nil {
			_, err = fmt.Fprint(a.Out, text)
		}
		return err
	}
	return cmd
}
