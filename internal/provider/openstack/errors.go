package openstack

import (
	"cmp"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/gophercloud/gophercloud/v2"

	"github.com/drover-vm/drover/internal/fault"
)

const maxMessageLength = 400

// explain turns an error from gophercloud into one that says what failed and why, and whether a retry can help. It never
// includes the raw body of a response, which may repeat the request and its secrets.
func explain(err error, format string, args ...any) error {
	if err == nil {
		return nil
	}
	doing := fmt.Sprintf(format, args...)
	if expired, ok := errors.AsType[*gophercloud.ErrUnableToReauthenticate](err); ok {
		return explain(expired.ErrReauth, "%s: renew the token", doing)
	}
	if response, ok := errors.AsType[gophercloud.ErrUnexpectedResponseCode](err); ok {
		return explainResponse(doing, response)
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fault.Permanent("%s: %w", doing, err).Try("name the cloud's CA in cacert of clouds.yaml, or in OS_CACERT")
	}
	if _, sent := errors.AsType[*url.Error](err); !sent && strings.HasPrefix(doing, "log in") || errors.Is(err, http.ErrSchemeMismatch) {
		return fault.Permanent("%s: %w", doing, err).Try(checkCredentials)
	}
	return fmt.Errorf("%s: %w", doing, err)
}

// responseError is an HTTP response with an error status.
type responseError struct {
	status int
	text   string
}

func (e *responseError) Error() string { return e.text }

// statusOf returns the HTTP status of an error from explain, or 0 if it has none.
func statusOf(err error) int {
	if response, ok := errors.AsType[*responseError](err); ok {
		return response.status
	}
	return 0
}

func explainResponse(doing string, response gophercloud.ErrUnexpectedResponseCode) error {
	status, message := response.Actual, scrub(messageOf(response.Body))
	err := &responseError{status, strings.TrimSuffix(fmt.Sprintf("%s: OpenStack answered %d %s: %s", doing, status, http.StatusText(status), message), ": ")}
	lower := strings.ToLower(message)
	switch wait := retryAfter(response.ResponseHeader); {
	case wait > maxRetryAfter:
		return &fault.Error{Cause: err, Remedy: fmt.Sprintf("the cloud asks clients to wait %s: run the command again after that", wait)}
	case wait > 0 && (status == http.StatusTooManyRequests || status >= http.StatusInternalServerError):
		return &fault.Busy{Cause: err, Wait: wait}
	case status >= http.StatusInternalServerError || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout:
		return err
	case status == http.StatusUnauthorized:
		return &fault.Error{Cause: err, Remedy: "the credentials are wrong or have expired: " + checkCredentials}
	case strings.Contains(lower, "quota") || strings.Contains(lower, "limitexceeded"):
		return &fault.Error{Cause: err, Remedy: "delete unused resources in the project, or have its quota raised: see `openstack quota show`"}
	case status == http.StatusConflict && (response.Method != http.MethodPost || strings.Contains(response.URL, "/servers/")):
		return err // transient: the object is busy. A conflict while creating an object is permanent.
	case status == http.StatusNotAcceptable:
		return &fault.Error{Cause: err, Remedy: "Drover needs OpenStack Rocky or later"}
	}
	return &fault.Error{Cause: err}
}

// explainUnlessNotFound is like explain, but returns nil for a 404. It is for requests such as a removal, where a missing
// object is no error.
func explainUnlessNotFound(err error, format string, args ...any) error {
	if gophercloud.ResponseCodeIs(err, http.StatusNotFound) {
		return nil
	}
	return explain(err, format, args...)
}

func isLogin(address string) bool { return strings.HasSuffix(address, "/auth/tokens") }

var markup = regexp.MustCompile(`(?s)<head>.*</head>|<h1>.*</h1>|<[^>]*>`)

// messageOf extracts the message from the body of an error response. Most services nest it under a JSON key of their own, and
// Glance sends an HTML page.
func messageOf(body []byte) string {
	var flat struct{ Message string }
	var wrapped map[string]struct{ Message string }
	_, _ = json.Unmarshal(body, &flat), json.Unmarshal(body, &wrapped)
	for _, inner := range wrapped {
		flat.Message = cmp.Or(flat.Message, inner.Message)
	}
	if flat.Message != "" {
		return strings.ReplaceAll(flat.Message, "<br />", " ")
	}
	return html.UnescapeString(markup.ReplaceAllString(string(body), " "))
}

// encoded matches text that may be user-data: any base64 that is longer than an ID, and base64 of any length that starts like
// gzip data (H4sI) or like Ignition's JSON (eyJ).
var encoded = regexp.MustCompile(`(H4sI|eyJ|[A-Za-z0-9+/\\]{40})[A-Za-z0-9+/\\=]*`)

// scrub shortens a message from the cloud to one line. It also removes the user-data that Nova quotes when it refuses a request.
func scrub(message string) string {
	message = strings.Join(strings.Fields(encoded.ReplaceAllString(message, "[omitted]")), " ")
	if len(message) > maxMessageLength {
		message = message[:maxMessageLength/2] + " ... " + message[len(message)-maxMessageLength/2:]
	}
	return strings.ToValidUTF8(message, "")
}

// goneError is the error for something that was deleted while a run needed it.
func goneError(kind, name string) error {
	return fault.Permanent("%s %s is gone", kind, name).Try("run `drover up` again")
}

// forbidden reports whether a service's policy, or a proxy in front of the service, refused a request.
func forbidden(err error) bool {
	return statusOf(err) == http.StatusForbidden || statusOf(err) == http.StatusMethodNotAllowed
}
