package guest

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/internal/textfile"
	"github.com/drover-vm/drover/stack"
)

const requestTimeout = 10 * time.Second

// Prober checks a machine's ports.
type Prober struct {
	Dial    Dialer
	Address netip.Addr
	// Names are the machine's DNS names. A verified certificate must be for one of them, or for Address.
	Names []string
	// CAFile replaces this host's certificate authorities, if it is set.
	CAFile string
	// Texts hold the probes' paths.
	Texts seal.Texts
}

// Probe sends the probe's HTTP request. If the probe has no path, it only opens a TCP connection.
func (p Prober) Probe(ctx context.Context, probe spec.Probe) error {
	address := netip.AddrPortFrom(p.Address, uint16(probe.Port))
	if probe.Path == "" {
		conn, err := p.Dial.withTimeout(ctx, address)
		if err != nil {
			return err
		}
		return conn.Close()
	}

	scheme, config := "http", &tls.Config{InsecureSkipVerify: true} // p.verify checks instead, since it accepts several names
	if probe.TLS {
		scheme = "https"
	}
	if probe.Verify {
		config.VerifyConnection = p.verify
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, scheme+"://"+address.String()+p.Texts[probe.Path], nil)
	if err != nil { // do not wrap err: it quotes the path, which can hold a secret
		return fault.Permanent("its path is not valid in a URL").Try("write a literal %% as %%25")
	}
	client := http.Client{
		Timeout:       requestTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			DialContext:     func(ctx context.Context, _, _ string) (net.Conn, error) { return p.Dial.withTimeout(ctx, address) },
			TLSClientConfig: config, DisableKeepAlives: true,
		},
	}
	response, err := client.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		// These errors quote the response, which may repeat the path.
		if text := failed.Err.Error(); strings.Contains(text, "malformed") || strings.Contains(text, "Location header") {
			return errors.New("the response is not valid HTTP")
		}
		return failed.Err
	}
	defer response.Body.Close()
	if !probe.Status.Accepts(response.StatusCode) {
		return fmt.Errorf("HTTP status %d", response.StatusCode)
	}
	return nil
}

func (p Prober) verify(state tls.ConnectionState) error {
	options := x509.VerifyOptions{Intermediates: x509.NewCertPool(), DNSName: p.Address.String()}
	if p.CAFile != "" {
		options.Roots = x509.NewCertPool()
		if err := textfile.AddCertFile(options.Roots, p.CAFile); err != nil {
			return err
		}
	}
	leaf := state.PeerCertificates[0]
	for _, certificate := range state.PeerCertificates[1:] {
		options.Intermediates.AddCert(certificate)
	}
	for _, name := range p.Names {
		if leaf.VerifyHostname(name) == nil {
			options.DNSName = name
		}
	}
	_, err := leaf.Verify(options)
	return err
}

// loadEnv gives a probe's command the stack file's `env`.
const loadEnv = "set -a; [ ! -e " + stack.EnvPath + " ] || . " + stack.EnvPath + "; "

// Probe runs a user's command as root, as `run` would. Its output is dropped, since it can hold secrets.
func (c *Client) Probe(command string) error {
	return probeError(c.sudo(loadEnv+`sh -c "$1" >/dev/null 2>&1`, command))
}

// ProbeWithin is like Probe, but the guest kills the command after limit. Otherwise each check would leave a hung command behind.
func (c *Client) ProbeWithin(command string, limit time.Duration) error {
	began := time.Now()
	result, err := c.sudo(loadEnv+`timeout -s KILL "$2" sh -c "$1" >/dev/null 2>&1; exit $?`, command, fmt.Sprint(limit.Seconds()))
	if err == nil && result.status != 0 && time.Since(began) >= limit {
		return fmt.Errorf("its command did not finish within %s", limit)
	}
	return probeError(result, err)
}

func probeError(result commandResult, err error) error {
	if err == nil && result.status != 0 {
		return fmt.Errorf("its command exited with status %d", result.status)
	}
	return err
}
