package activities

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/drover-vm/drover/internal/guest"
	"github.com/drover-vm/drover/internal/live"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/templates/gateway"
)

// gatewayIn finds a gateway. Its settings come from the record, so its steps need no stack file.
func (t *attempt) gatewayIn(s *live.Stack, hostname string) (*machine, error) {
	self := s.Record.Gateway(hostname)
	if self == nil {
		return nil, notInRecord("machine", hostname)
	}
	return &machine{attempt: t, live: s, self: self, want: s.WantedOfGateways()}, nil
}

// JoinTunnel gives a gateway its networks and peers, and repairs its devices. Traffic goes on meanwhile.
func (a *Activities) JoinTunnel(ctx context.Context, in WaitStep) (WaitResult, error) {
	return a.poll(ctx, in, func(w *waiter, ctx context.Context) error {
		s, err := w.stack(ctx) // A host may have left since the run wrote its record.
		if err != nil {
			return err
		}
		return w.withSSH(ctx, func(client *guest.Client, _ provider.State) error {
			return client.ConfigureGateway(gateway.Files(s.Record, w.self, s.Secret))
		})
	})
}

// CheckTunnels waits until packets of full size get from a gateway to those on the step's Hosts, and back.
func (a *Activities) CheckTunnels(ctx context.Context, in WaitStep) (WaitResult, error) {
	var remedy string
	result, err := a.poll(ctx, in, func(w *waiter, ctx context.Context) error {
		return w.withSSH(ctx, func(client *guest.Client, _ provider.State) error {
			paths, err := client.CheckPaths(in.Hosts)
			if err == nil {
				remedy, err = explainPaths(w.live.Record.Tunnel, w.self.Host(), in.Hosts, paths)
			}
			return err
		})
	})
	if !result.Done {
		result.Remedy = remedy
	}
	return result, err
}

// explainPaths returns an error that names each pair of hosts whose path is not open, and the remedy for the first.
func explainPaths(tunnel *record.Tunnel, from string, hosts []string, paths map[string]gateway.Path) (remedy string, err error) {
	var causes, remedies []string
	for _, to := range hosts {
		pair := fmt.Sprintf("%s (%s) and %s (%s)", from, tunnel.Addresses[from], to, tunnel.Addresses[to])
		switch paths[to] {
		case gateway.Open:
		case gateway.OnlySmall:
			causes = append(causes, fmt.Sprintf("only small packets get through on UDP port %d between %s", tunnel.Port, pair))
			remedies = append(remedies, fmt.Sprintf("let IP fragments and ICMP pass between the two hosts; or run `drover down`, "+
				"and set each network's mtu to at least %d less than that of the link between them", 1500-gateway.MTU))
		case gateway.NotBridged:
			causes = append(causes, fmt.Sprintf("the tunnel between %s works, but the stack's network does not reach it", pair))
			remedies = append(remedies, "a firewall on one of the two may filter bridges: try `sudo sysctl net.bridge.bridge-nf-call-iptables=0` there")
		default:
			causes = append(causes, fmt.Sprintf("nothing gets through on UDP port %d between %s", tunnel.Port, pair))
			remedies = append(remedies, fmt.Sprintf("open the port on both hosts, with `sudo firewall-cmd --permanent --add-port=%d/udp && sudo firewall-cmd --reload` "+
				"or `sudo ufw allow %[1]d/udp`, and in any firewall between them. If an address is wrong, set the host's `address` under libvirt.hosts", tunnel.Port))
		}
	}
	if len(causes) == 0 {
		return "", nil
	}
	return remedies[0], errors.New(strings.Join(causes, "; "))
}

// RemoveGateway deletes a gateway that is broken. It stays in the record, to be made again.
func (a *Activities) RemoveGateway(ctx context.Context, in Step) error {
	return a.changeMachine(ctx, in, func(m *machine) error { return m.provider.Driver.Remove(ctx, m.live.Record, m.self) })
}
