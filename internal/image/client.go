package image

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/session"
)

// client is an HTTP client that gives up on a silent server, and whose errors hold no secret from a URL.
type client struct {
	http.Client
	stall time.Duration
}

func newClient(env session.Env, stall time.Duration) (*client, error) {
	proxies := httpproxy.Config{
		HTTPProxy:  cmp.Or(env["HTTP_PROXY"], env["http_proxy"]),
		HTTPSProxy: cmp.Or(env["HTTPS_PROXY"], env["https_proxy"]),
		NoProxy:    cmp.Or(env["NO_PROXY"], env["no_proxy"]),
	}
	proxyFor := proxies.ProxyFunc()
	transport := &http.Transport{
		Proxy: func(r *http.Request) (*url.URL, error) { return proxyFor(r.URL) },
		// Checksums and ranges count the bytes as published, even where a server labels a .gz as Content-Encoding.
		DisableCompression: true,
	}
	if path := env["SSL_CERT_FILE"]; path != "" {
		roots, err := x509.SystemCertPool()
		if err != nil {
			return nil, err
		}
		// Behind a byte-order mark, the first certificate would be skipped.
		if text, err := os.ReadFile(path); err != nil || !roots.AppendCertsFromPEM(bytes.TrimPrefix(text, []byte("\ufeff"))) {
			return nil, fault.Permanent("cannot read a certificate from SSL_CERT_FILE (%s)", path).Try("point it at a PEM file, or unset it")
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	}
	return &client{Client: http.Client{Transport: transport, CheckRedirect: checkRedirect}, stall: stall}, nil
}

var errRedirects = errors.New("too many redirects")

func checkRedirect(next *http.Request, earlier []*http.Request) error {
	next.Header.Del("Referer") // It would show the query to the next host.
	if len(earlier) >= 10 {
		return errRedirects
	}
	return nil
}

func (c *client) send(ctx context.Context, method, address string, header http.Header) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	body := &watchedBody{stall: c.stall, cancel: cancel}
	body.watchdog = time.AfterFunc(c.stall, func() { cancel(fmt.Errorf("the server sent nothing for %s", c.stall)) })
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
		cancel(nil)
		return nil, requestError(err)
	}
	body.ReadCloser, response.Body = response.Body, body
	return response, nil
}

// watchedBody cancels its request when one read takes too long.
type watchedBody struct {
	io.ReadCloser
	stall    time.Duration
	watchdog *time.Timer
	cancel   context.CancelCauseFunc
}

func (b *watchedBody) Read(p []byte) (int, error) {
	b.watchdog.Reset(b.stall)
	defer b.watchdog.Stop()
	return b.ReadCloser.Read(p)
}

func (b *watchedBody) Close() error {
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}

var (
	quotedText = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)
	urlScheme  = regexp.MustCompile(`^\w+://`)
)

// requestError keeps only the text of an error, since net/http quotes whole URLs, those of redirects too.
func requestError(err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err
	}
	text := quotedText.ReplaceAllStringFunc(err.Error(), func(quoted string) string {
		return `"` + redact(quoted[1:len(quoted)-1]) + `"`
	})
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fault.Permanent("%s", text).Try("if a private CA signs for this server or your proxy, name its certificate in SSL_CERT_FILE")
	}
	if errors.Is(err, errRedirects) || errors.Is(err, http.ErrSchemeMismatch) {
		return fault.Permanent("%s", text).Try("check the URL")
	}
	return fmt.Errorf("%s: check the network, and HTTPS_PROXY if you need one", text)
}

func statusError(who string, response *http.Response, remedy string) error {
	status := response.StatusCode
	err := fmt.Errorf("%s answered %d %s", who, status, http.StatusText(status))
	if status >= 500 || status == http.StatusRequestTimeout || status == http.StatusTooManyRequests {
		return err
	}
	return &fault.Error{Cause: err, Remedy: remedy}
}

// redact drops the credentials and the query of a URL, even of a malformed one.
func redact(location string) string {
	kept := location
	if end := strings.IndexAny(location, "?#"); end >= 0 {
		kept = location[:end]
	}
	at := strings.LastIndex(location, "@")
	if at < 0 {
		return kept
	}
	// An unescaped password may hold any separator, so nothing before the last @ is safe to show.
	return urlScheme.FindString(kept) + kept[min(at+1, len(kept)):]
}
