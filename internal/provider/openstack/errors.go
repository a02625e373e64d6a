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

const longestMessage = 400

// explain says what failed and why, and whether to try again. It never passes on an answer's body, which may repeat the request.
func explain(err error, format string, args ...any) error {
	if err == nil {
		return nil
	}
	doing := fmt.Sprintf(format, args...)
	if expired, ok := errors.AsType[*gophercloud.ErrUnableToReauthenticate](err); ok {
		return explain(expired.ErrReauth, "%s: renew the token", doing)
	}
	if answer, ok := errors.AsType[gophercloud.ErrUnexpectedResponseCode](err); ok {
		return refusal(doing, answer)
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fault.Permanent("%s: %w", doing, err).Try("name the cloud's CA in cacert of clouds.yaml, or in OS_CACERT")
	}
	if _, sent := errors.AsType[*url.Error](err); !sent && strings.HasPrefix(doing, "log in") || errors.Is(err, http.ErrSchemeMismatch) {
		return fault.Permanent("%s: %w", doing, err).Try(checkCredentials)
	}
	return fmt.Errorf("%s: %w", doing, err)
}

// answerError is an answer other than success.
type answerError struct {
	status int
	text   string
}

func (e *answerError) Error() string { return e.text }

// statusOf returns the HTTP status behind an explained error, or 0.
func statusOf(err error) int {
	if answer, ok := errors.AsType[*answerError](err); ok {
		return answer.status
	}
	return 0
}

func refusal(doing string, answer gophercloud.ErrUnexpectedResponseCode) error {
	status, message := answer.Actual, scrub(messageOf(answer.Body))
	err := &answerError{status, strings.TrimSuffix(fmt.Sprintf("%s: OpenStack answered %d %s: %s", doing, status, http.StatusText(status), message), ": ")}
	lower := strings.ToLower(message)
	switch wait := retryAfter(answer.ResponseHeader); {
	case wait > longestRetryAfter:
		return &fault.Error{Cause: err, Remedy: fmt.Sprintf("the cloud asks for a pause of %s: run the command again after that", wait)}
	case wait > 0 && (status == http.StatusTooManyRequests || status >= http.StatusInternalServerError):
		return &fault.Busy{Cause: err, Wait: wait}
	case status >= http.StatusInternalServerError || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout:
		return err
	case status == http.StatusUnauthorized:
		return &fault.Error{Cause: err, Remedy: "the credentials are wrong or have expired: " + checkCredentials}
	case strings.Contains(lower, "quota") || strings.Contains(lower, "limitexceeded"):
		return &fault.Error{Cause: err, Remedy: "free something in the project, or have its quota raised: see `openstack quota show`"}
	case status == http.StatusConflict && (answer.Method != http.MethodPost || strings.Contains(answer.URL, "/servers/")):
		return err // the object is busy; a conflict in making one lasts
	case status == http.StatusNotAcceptable:
		return &fault.Error{Cause: err, Remedy: "Drover needs OpenStack Rocky or later"}
	}
	return &fault.Error{Cause: err}
}

// gone explains the error of a removal, for which a missing object is success.
func gone(err error, format string, args ...any) error {
	if gophercloud.ResponseCodeIs(err, http.StatusNotFound) {
		return nil
	}
	return explain(err, format, args...)
}

func isLogin(address string) bool { return strings.HasSuffix(address, "/auth/tokens") }

var markup = regexp.MustCompile(`(?s)<head>.*</head>|<h1>.*</h1>|<[^>]*>`)

// messageOf finds the message in an error's body. Most services wrap it in a key of their own, and Glance sends a page.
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

// encoded matches base64 longer than any ID, and the start of a gzip or of Ignition's JSON however short it is cut.
var encoded = regexp.MustCompile(`(H4sI|eyJ|[A-Za-z0-9+/\\]{40})[A-Za-z0-9+/\\=]*`)

// scrub makes a cloud's message one short line, without the user-data that Nova repeats when it refuses a request.
func scrub(message string) string {
	message = strings.Join(strings.Fields(encoded.ReplaceAllString(message, "[omitted]")), " ")
	if len(message) > longestMessage {
		message = message[:longestMessage/2] + " ... " + message[len(message)-longestMessage/2:]
	}
	return strings.ToValidUTF8(message, "")
}

// vanished is the error for something that was deleted while a run needed it.
func vanished(kind, name string) error {
	return fault.Permanent("%s %s is gone", kind, name).Try("run `drover up` again")
}
