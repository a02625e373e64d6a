package transport

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// HostAddress returns the IPv4 address at which other hosts should reach the hypervisor: that of name, or else that of the URI's host.
// It looks names up on this computer, and follows an alias in ssh_config.
func (l *Link) HostAddress(ctx context.Context, name string) (netip.Addr, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	if name == "" {
		name = l.realHost(ctx)
	}
	if name == "" {
		return netip.Addr{}, errors.New("its URI names no host")
	}
	found, err := net.DefaultResolver.LookupNetIP(ctx, "ip4", name)
	if err != nil {
		return netip.Addr{}, fmt.Errorf("%s has no IPv4 address on this computer", name)
	}
	slices.SortFunc(found, netip.Addr.Compare) // A name server may rotate its answers.
	for _, address := range found {
		if address = address.Unmap(); address.IsGlobalUnicast() {
			return address, nil
		}
	}
	return netip.Addr{}, fmt.Errorf("other hosts cannot reach it at %s", found[0].Unmap())
}

// realHost returns the URI's host, or the HostName that ssh_config gives it.
func (l *Link) realHost(ctx context.Context) string {
	if l.endpoint.scheme != schemeSSH {
		return l.endpoint.host
	}
	h := hypervisorHop(l.endpoint)
	// The shell finds the program in the command's PATH, and not in the worker's.
	cmd := exec.CommandContext(ctx, "/bin/sh", append([]string{"-c", `exec "$@"`, "sh", h.program, "-G"}, h.login()...)...)
	cmd.Env, cmd.WaitDelay = l.env.List(), time.Second
	settings, _ := cmd.Output() // A URI's own `command` may not know -G.
	for line := range strings.Lines(string(settings)) {
		if name, found := strings.CutPrefix(line, "hostname "); found {
			return strings.TrimSpace(name)
		}
	}
	return h.host
}
