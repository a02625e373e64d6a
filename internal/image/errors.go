package image

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"syscall"

	"github.com/drover-vm/drover/internal/fault"
)

const checkURL = "check the URL, and any credentials in it"

// unreachableError means that the server could not be reached, or is out of service. It is the only error after which Drover falls
// back to the cached copy.
type unreachableError struct {
	cause    string
	timedOut bool
}

func (e *unreachableError) Error() string {
	return e.cause + ": check the network, and HTTPS_PROXY if you need one"
}

func (e *unreachableError) warning(o origin) string {
	return fmt.Sprintf("Drover cannot check whether image %s has changed, because its server is unreachable (%s).", o.name, e.cause)
}

var (
	quotedText = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)
	urlScheme  = regexp.MustCompile(`^\w+://`)
)

// requestError classifies a request's error as permanent, unreachable or transient. It keeps only the redacted text of net/http's
// errors, because they quote whole URLs, including those of redirects.
func requestError(err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err
	}
	if _, ok := errors.AsType[*unreachableError](err); ok || fault.IsPermanent(err) {
		return err
	}
	text := quotedText.ReplaceAllStringFunc(err.Error(), func(quoted string) string {
		return `"` + redact(quoted[1:len(quoted)-1]) + `"`
	})
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fault.Permanent("%s", text).Try("if a private CA signs for this server or your proxy, name its certificate in SSL_CERT_FILE")
	}
	// Most errors of crypto/tls have no type, so match their text.
	if strings.Contains(text, "tls: ") || errors.Is(err, http.ErrSchemeMismatch) {
		return fault.Permanent("%s", text).Try("check the URL, and that the server or your proxy offers TLS 1.2 or later on that port")
	}
	if failed, ok := errors.AsType[*net.OpError](err); ok {
		return &unreachableError{cause: text, timedOut: failed.Timeout()}
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return &unreachableError{cause: "the server closed the connection"}
	}
	return errors.New(text)
}

// statusError returns the error for an unexpected HTTP status. A server that is down or overloaded counts as unreachable, because a
// proxy answers 502, 503 or 504 when it cannot reach the server. Status 511 comes from a network's login page.
func statusError(who string, response *http.Response, remedy string) error {
	status := response.StatusCode
	cause := fmt.Sprintf("%s answered %d %s", who, status, http.StatusText(status))
	switch {
	case status == http.StatusNetworkAuthenticationRequired:
		remedy = "log in to the network with a browser"
	case status >= 500, status == http.StatusRequestTimeout, status == http.StatusTooManyRequests:
		return &unreachableError{cause: cause}
	}
	return fault.Permanent("%w", &refusalError{cause, status}).Try("%s", remedy)
}

// refusalError is an HTTP status that a retry would not change.
type refusalError struct {
	cause  string
	status int
}

func (e *refusalError) Error() string { return e.cause }

func isNotFound(err error) bool {
	refusal, ok := errors.AsType[*refusalError](err)
	return ok && refusal.status == http.StatusNotFound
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

// wrapError adds the image's name to an error. It also makes file system errors such as a full disk permanent, with a remedy.
func wrapError(ctx context.Context, source Source, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	for _, permanent := range []error{fs.ErrPermission, syscall.ENOSPC, syscall.EDQUOT, syscall.EROFS, syscall.ENOTDIR} {
		if errors.Is(err, permanent) && !fault.IsPermanent(err) {
			err = fault.Permanent("%w", err).Try("point DROVER_CACHE at a folder that you can write, with room for the image")
		}
	}
	return fmt.Errorf("image %s: %w", source.name(), err)
}

func mismatch(got, want checksum) *fault.Error {
	return fault.Permanent("its checksum is %s, not %s", got, want).
		Try("sha256 covers the file as published, before it is unpacked; if the publisher has replaced the file, update the sum")
}
