package image

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"time"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/session"
	"github.com/drover-vm/drover/internal/textfile"
)

// client is an HTTP client that times out when a server stops sending. Its errors never show a URL's credentials or query string.
type client struct {
	http.Client
	stallTimeout time.Duration
	// hasChecksum is true if the download will be verified against a trusted checksum, which makes plain HTTP safe.
	hasChecksum bool
}

func newClient(env session.Env, stallTimeout time.Duration) (*client, error) {
	transport := &http.Transport{
		Proxy:                  env.Proxy(),
		OnProxyConnectResponse: checkTunnel,
		// Checksums and ranges apply to the file as published, so do not decompress a .gz file that a server sends with
		// Content-Encoding.
		DisableCompression: true,
	}
	if path := env["SSL_CERT_FILE"]; path != "" {
		roots, err := x509.SystemCertPool()
		if err != nil {
			return nil, err
		}
		if err := textfile.AddCertFile(roots, path); err != nil {
			return nil, err
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	}
	c := &client{stallTimeout: stallTimeout}
	c.Transport, c.CheckRedirect = transport, c.checkRedirect
	return c, nil
}

// checkRedirect refuses a redirect from HTTPS to HTTP, unless the download has a trusted checksum.
func (c *client) checkRedirect(next *http.Request, earlier []*http.Request) error {
	next.Header.Del("Referer") // It would show the query to the next host.
	if len(earlier) >= 10 {
		return fault.Permanent("too many redirects").Try("check the URL")
	}
	if earlier[len(earlier)-1].URL.Scheme == "https" && next.URL.Scheme != "https" && !c.hasChecksum {
		return fault.Permanent("the server redirects from HTTPS to %s, where anyone on the network could change the file", redact(next.URL.String())).
			Try("give the image's sha256, or a URL that stays on HTTPS")
	}
	return nil
}

// checkTunnel explains a proxy's refusal to connect to an HTTPS server.
func checkTunnel(_ context.Context, _ *url.URL, _ *http.Request, response *http.Response) error {
	if response.StatusCode == http.StatusOK {
		return nil
	}
	return statusError("the proxy", response, "check HTTPS_PROXY and any credentials in it, or add the server to NO_PROXY")
}

func (c *client) send(ctx context.Context, method, address string, header http.Header) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	body := &watchedBody{stallTimeout: c.stallTimeout, cancel: cancel}
	body.watchdog = time.AfterFunc(c.stallTimeout, func() {
		cancel(&unreachableError{cause: fmt.Sprintf("the server sent nothing for %s", c.stallTimeout), timedOut: true})
	})
	defer body.watchdog.Stop()

	request, err := http.NewRequestWithContext(ctx, method, address, nil)
	if err != nil {
		cancel(nil)
		return nil, requestError(err)
	}
	maps.Copy(request.Header, header)
	request.Header.Set("User-Agent", "drover")
	response, err := c.Do(request)
	if err != nil {
		err = cmp.Or(context.Cause(ctx), err) // HTTP/2 does not report why a request was cancelled.
		cancel(nil)
		return nil, requestError(err)
	}
	body.ReadCloser, response.Body = response.Body, body
	return response, nil
}

// watchedBody cancels its request when one read takes too long.
type watchedBody struct {
	io.ReadCloser
	stallTimeout time.Duration
	watchdog     *time.Timer
	cancel       context.CancelCauseFunc
}

func (b *watchedBody) Read(p []byte) (int, error) {
	b.watchdog.Reset(b.stallTimeout)
	defer b.watchdog.Stop()
	return b.ReadCloser.Read(p)
}

func (b *watchedBody) Close() error {
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}
