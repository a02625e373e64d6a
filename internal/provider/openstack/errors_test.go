package openstack

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gophercloud/gophercloud/v2"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/test/check"
)

func explained(method, url string, status int, body string) error {
	return explain(gophercloud.ErrUnexpectedResponseCode{Method: method, URL: url, Actual: status, Body: []byte(body)}, "do")
}

func TestResponsesAreExplained(t *testing.T) {
	for _, c := range []struct {
		method, url string
		status      int
		body, want  string
		permanent   bool
	}{
		{"POST", "/servers", 409, `{"conflictingRequest": {"code": 409, "message": "Port p is still in use."}}`, "Port p is still in use.", true},
		{"POST", "/servers/s/action", 409, `{"conflictingRequest": {"message": "Cannot 'start' instance s"}}`, "Cannot 'start' instance s", false},
		{"POST", "/ports", 409, `{"NeutronError": {"type": "OverQuota", "message": "Quota exceeded for resources: ['port'].", "detail": ""}}`, "Quota exceeded for resources: ['port'].", true},
		{"DELETE", "/networks/n", 409, `{"NeutronError": {"message": "in use"}}`, "in use", false},
		{"POST", "/servers", 413, `{"message": "Request is too large.<br /><br />\n", "code": "413", "title": "Too Large"}`, "Request is too large.", true},
		{"POST", "/images", 403, "<html>\n<head><title>403</title></head><body><h1>403</h1>You aren&#x27;t allowed.<br /></body></html>", "You aren't allowed.", true},
		{"GET", "/servers", 503, "down", "down", false},
		{"POST", "/servers", 429, `{"overLimit": {"message": "quota of requests"}}`, "quota of requests", false},
	} {
		err := explained(c.method, c.url, c.status, c.body)
		check.Equal(t, "the message", err.Error(), fmt.Sprintf("do: OpenStack answered %d %s: %s", c.status, http.StatusText(c.status), c.want))
		check.Equal(t, err.Error()+" is permanent", fault.IsPermanent(err), c.permanent)
	}
}

func TestNoMessageRepeatsUserData(t *testing.T) {
	for _, name := range []string{"user-data", "config.ign"} {
		sent, err := userData([]provider.File{{Name: name, Content: fmt.Appendf(nil, `{"secret": "%x"}`, []byte("a password of some length, and more"))}})
		if err != nil {
			t.Fatal(err)
		}
		for _, userDataEcho := range []string{sent, sent[:30] + " ... (truncated) ... " + sent[len(sent)-44:], strings.ReplaceAll(sent, "/", `\/`)} {
			for _, body := range []string{`{"badRequest": {"message": "Value: {'user_data': '` + userDataEcho + `'} is wrong"}}`, "<p>" + userDataEcho + "</p> is wrong"} {
				message := explained("POST", "/servers", 400, body).Error()
				for i := range len(sent) - 8 {
					if strings.Contains(message, sent[i:i+8]) || !strings.HasSuffix(message, "is wrong") {
						t.Fatalf("%s gives %s", body, message)
					}
				}
			}
		}
	}
}

func TestOnlyCloudInitsUserDataIsCompressed(t *testing.T) {
	large := []byte(strings.Repeat("a line of text\n", 10_000))
	if sent, err := userData([]provider.File{{Name: "user-data", Content: large}, {Name: "meta-data"}}); err != nil || !strings.HasPrefix(sent, "H4sI") {
		t.Errorf("cloud-init gets %.20q, %v", sent, err)
	}
	sent, _ := userData([]provider.File{{Name: "config.ign", Content: large[:49_149]}})
	check.Equal(t, "the largest Ignition config is sent as it is", sent == base64.StdEncoding.EncodeToString(large[:49_149]), true)
	_, err := userData([]provider.File{{Name: "config.ign", Content: large[:49_150]}})
	check.Permanent(t, err, "65536 bytes")
}

func TestRetryAfterIsObeyed(t *testing.T) {
	busy := func(text string) gophercloud.ErrUnexpectedResponseCode {
		header := http.Header{"Retry-After": {text}, "Date": {"Thu, 01 Jan 2026 00:00:00 GMT"}}
		return gophercloud.ErrUnexpectedResponseCode{Actual: http.StatusTooManyRequests, ResponseHeader: header}
	}
	for text, want := range map[string]time.Duration{
		"": 0, "soon": 0, "-5": 0, "7": 7 * time.Second, "90": 90 * time.Second,
		"Thu, 01 Jan 2026 00:00:20 GMT": 20 * time.Second, "Wed, 31 Dec 2025 00:00:00 GMT": 0,
	} {
		check.Equal(t, "the step's wait for "+text, fault.RetryAfter(explain(busy(text), "do")), want)
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			again := retry(t.Context(), http.MethodGet, "", &gophercloud.RequestOpts{}, busy(text), 1) == nil
			check.Equal(t, "a quick retry for "+text, again, want <= maxQuickRetryDelay)
			check.Equal(t, "it came too soon", again && time.Since(began) < want, false)
		})
	}
	check.Permanent(t, explain(busy("86400"), "do"), "429")
}
