package cli

import (
	"context"
	"errors"
	"os/exec"

	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/transport"
	"github.com/drover-vm/drover/starter/internal/ops"
)

// openSSH logs in to an imported machine. Drover has no keys for it, so the user's own ssh and known_hosts decide whom to trust.
func (a *app) openSSH(ctx context.Context, s ops.Existing, m *record.Machine, user string, command []string, terminal bool) error {
	address, err := s.FindAddress(ctx, m)
	if err != nil {
		return err
	}
	proxy, err := transport.ProxyCommand(s.TargetOf(m))
	if err != nil {
		return err
	}
	var args []string
	if proxy != "" {
		args = append(args, "-o", "ProxyCommand="+proxy)
	}
	if key := s.Target.JumpKey; key != "" {
		args = append(args, "-o", transport.PathOption("IdentityFile", key))
	}
	if user != "" {
		args = append(args, "-l", user)
	}
	if terminal {
		args = append(args, "-t")
	}
	ssh := exec.Command("ssh", append(append(args, "--", address.String()), command...)...)
	ssh.Stdin, ssh.Stdout, ssh.Stderr = a.In, a.Out, a.Err
	err = ssh.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exitStatus(exit.ExitCode())
	}
	return err
}
