package server_test

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/drover-vm/drover/internal/engine"
	"github.com/drover-vm/drover/internal/engine/internal/control"
	"github.com/drover-vm/drover/test/check"
)

// listeningAddresses returns where a process listens for TCP, and fails unless that is on 127.0.0.1.
func listeningAddresses(t *testing.T, pid int) (addresses []string) {
	t.Helper()
	fds, err := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	check.NoError(t, err)
	owned := map[string]bool{}
	for _, fd := range fds {
		target, _ := os.Readlink(fd) // it may have been closed since
		owned[target] = true
	}
	tables, err := filepath.Glob(fmt.Sprintf("/proc/%d/net/tcp*", pid))
	check.NoError(t, err)
	for _, table := range tables {
		text, err := os.ReadFile(table)
		check.NoError(t, err)
		for line := range strings.Lines(string(text)) {
			const listening = "0A"
			if f := strings.Fields(line); f[3] == listening && owned["socket:["+f[9]+"]"] {
				hexPort, onLoopback := strings.CutPrefix(f[1], "0100007F:")
				if !onLoopback {
					t.Fatalf("the engine listens on %s in %s", f[1], table)
				}
				port, err := strconv.ParseUint(hexPort, 16, 16)
				check.NoError(t, err)
				addresses = append(addresses, fmt.Sprint("127.0.0.1:", port))
			}
		}
	}
	return addresses
}

func TestEveryPortNeedsTheCertificate(t *testing.T) {
	home := newHome(t)
	connect(t, home)
	info := status(t, home)
	endpoint, err := control.In(string(home)).Endpoint()
	check.NoError(t, err)
	owner, err := endpoint.Credentials.Config()
	check.NoError(t, err)
	other, err := control.NewCredentials()
	check.NoError(t, err)
	otherConfig, err := other.Config()
	check.NoError(t, err)
	otherConfig.RootCAs = owner.RootCAs
	callers := map[string]credentials.TransportCredentials{
		"owner":               credentials.NewTLS(owner),
		"plain text":          insecure.NewCredentials(),
		"no certificate":      credentials.NewTLS(&tls.Config{RootCAs: owner.RootCAs, ServerName: owner.ServerName}),
		"another certificate": credentials.NewTLS(otherConfig),
	}

	addresses := listeningAddresses(t, info.PID)
	if len(addresses) != 4 {
		t.Errorf("the engine listens on %v, want three services and the UI", addresses)
	}
	for _, address := range addresses {
		if "http://"+address == info.UI {
			continue
		}
		for name, caller := range callers {
			conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(caller))
			check.NoError(t, err)
			_, err = grpc_health_v1.NewHealthClient(conn).Check(t.Context(), &grpc_health_v1.HealthCheckRequest{})
			conn.Close()
			if (err == nil) != (name == "owner") {
				t.Errorf("%s, %s: %v", address, name, err)
			}
		}
	}
}

// tab is a browser's tab on one site.
type tab struct {
	t *testing.T
	// site is the server's URL, and base is the path prefix that the login redirected to.
	site, base string
	client     *http.Client
}

func logIn(t *testing.T, conn *engine.Connection) tab {
	t.Helper()
	link, err := url.Parse(conn.UI("caasp@local:master-0", "", engine.Timeline))
	check.NoError(t, err)
	jar, err := cookiejar.New(nil)
	check.NoError(t, err)
	b := tab{t: t, site: "http://" + link.Host, client: &http.Client{Jar: jar}}
	b.client.CheckRedirect = func(next *http.Request, _ []*http.Request) error {
		b.base, _, _ = strings.Cut(next.URL.Path, "/namespaces/")
		return nil
	}
	if code, page := b.get(link.RequestURI()); code != http.StatusOK || !strings.Contains(page, "/_app/") {
		t.Fatalf("logging in gave %d: %s", code, page)
	}
	return b
}

func (b tab) get(path string) (int, string) { return b.do(http.MethodGet, path, "", nil) }

func (b tab) do(method, path, body string, header http.Header) (int, string) {
	b.t.Helper()
	request, err := http.NewRequestWithContext(b.t.Context(), method, b.site+b.base+path, strings.NewReader(body))
	check.NoError(b.t, err)
	if header != nil {
		request.Header, request.Host = header, header.Get("Host")
	}
	response, err := b.client.Do(request)
	check.NoError(b.t, err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	check.NoError(b.t, err)
	return response.StatusCode, string(page)
}

func TestTheUIShowsARunToItsOwnerOnly(t *testing.T) {
	home := newHome(t)
	conn := connect(t, home)
	run := begin(t, conn, "caasp@local:master-0", "Wait")
	owner := logIn(t, conn)
	otherUser := tab{t, owner.site, owner.base, &http.Client{}}
	const workflow = "/api/v1/namespaces/default/workflows/caasp%40local%3Amaster-0"

	for path, want := range map[string]string{
		workflow:                     run.GetRunID(),
		"/render?content=**ready**":  "<strong>ready</strong>",
		"/api/v1/settings":           `"DisableNewsFetch":true,"NotifyOnNewVersion":false`,
		"/namespaces/default/nexus/": "/_app/",
	} {
		if code, page := owner.get(path); code != http.StatusOK || !strings.Contains(page, want) {
			t.Errorf("%s gave the owner %d: %.300s", path, code, page)
		}
		if code, page := otherUser.get(path); code != http.StatusUnauthorized || !strings.Contains(page, "drover ui") {
			t.Errorf("%s gave another user %d: %.300s", path, code, page)
		}
	}
	if code, _ := owner.do(http.MethodPost, workflow+"/terminate", "{}", http.Header{"Sec-Fetch-Site": {"cross-site"}}); code != http.StatusForbidden {
		t.Errorf("a cross-site POST gave %d", code)
	}
	if code, _ := otherUser.get("/?token=guess"); code != http.StatusUnauthorized {
		t.Errorf("a wrong token gave %d", code)
	}
	if code, _ := owner.do(http.MethodGet, workflow, "", http.Header{"Host": {"rebound.test"}}); code != http.StatusForbidden {
		t.Errorf("another host's name gave %d", code)
	}
	code, page := owner.do(http.MethodPost, workflow+"/query/__temporal_workflow_metadata", "{}", http.Header{"Sec-Fetch-Site": {"same-origin"}})
	var answer struct {
		QueryResult struct{ Payloads [1]struct{ Data []byte } }
	}
	check.NoError(t, json.Unmarshal([]byte(page), &answer))
	if code != http.StatusOK || !strings.Contains(string(answer.QueryResult.Payloads[0].Data), "waiting for **go**") {
		t.Errorf("the query for current details gave %d: %s", code, page)
	}
	description, err := conn.Client.DescribeWorkflow(t.Context(), run.GetID(), "")
	check.NoError(t, err)
	if summary, err := description.GetStaticSummary(); summary != "summary of "+run.GetID() {
		t.Errorf("the summary is %q, %v", summary, err)
	}
}

// refusedCall finds the call's name in the UI's refusal.
var refusedCall = regexp.MustCompile(`can only read, query and cancel, so it refuses (\w+)`)

func TestTheUICanOnlyReadQueryAndCancel(t *testing.T) {
	conn := connect(t, newHome(t))
	begin(t, conn, "wait", "Wait")
	owner := logIn(t, conn)
	const workflows = "/api/v1/namespaces/default/workflows/"
	const start = `{"workflowType": {"name": "Wait"}, "taskQueue": {"name": "drover-v1"}}`
	for _, c := range []struct{ method, path, body, call string }{
		{"POST", workflows + "new", start, "StartWorkflowExecution"},
		{"POST", workflows + "a%2Fquery%2Fb", start, "StartWorkflowExecution"},
		{"POST", workflows + "new/signal-with-start/go", start, "SignalWithStartWorkflowExecution"},
		{"POST", workflows + "wait/signal/go", "{}", "SignalWorkflowExecution"},
		{"POST", workflows + "wait/update/x", "{}", "UpdateWorkflowExecution"},
		{"POST", workflows + "wait/reset", "{}", "ResetWorkflowExecution"},
		{"POST", workflows + "wait/terminate", "{}", "TerminateWorkflowExecution"},
		{"POST", "/api/v1/namespaces/default/activities/new", "{}", "StartActivityExecution"},
		{"POST", "/api/v1/namespaces/default/schedules/new", "{}", "CreateSchedule"},
		{"DELETE", "/api/v1/namespaces/default/schedules/new", "", "DeleteSchedule"},
		{"POST", "/api/v1/namespaces/default/update", "{}", "UpdateNamespace"},
		{"POST", "/api/v1/nexus/endpoints", "{}", "CreateNexusEndpoint"},
	} {
		code, page := owner.do(c.method, c.path, c.body, nil)
		if refused := refusedCall.FindStringSubmatch(page); refused == nil || refused[1] != c.call {
			t.Errorf("%s %s gave %d: %s", c.method, c.path, code, page)
		}
	}
	if hasWorkflow(t, conn, "new") {
		t.Error("the UI started a workflow")
	}
	if code, page := owner.do("POST", workflows+"wait/cancel", "{}", nil); code != http.StatusOK {
		t.Errorf("cancelling gave %d: %s", code, page)
	}
}

func TestTheCookieIsNotTheTokenAndStaysBelowASecretPath(t *testing.T) {
	conn := connect(t, newHome(t))
	owner := logIn(t, conn)
	cookies := func(address string) []*http.Cookie {
		parsed, err := url.Parse(address)
		check.NoError(t, err)
		return owner.client.Jar.Cookies(parsed)
	}
	own := cookies(owner.site + owner.base + "/")
	if len(own) != 1 || strings.Contains(conn.UI("", "", engine.Timeline), own[0].Value) || len(cookies("http://127.0.0.1:1/")) > 0 {
		t.Fatalf("the UI gets the cookies %v, and another port gets %v", own, cookies("http://127.0.0.1:1/"))
	}
	otherUser := tab{t, owner.site, "", &http.Client{}}
	for _, path := range []string{"/", "/?token=" + own[0].Value, "/api/v1/settings"} {
		if code, page := otherUser.get(path); code != http.StatusUnauthorized || strings.Contains(page, owner.base) {
			t.Errorf("%s gave another user %d: %s", path, code, page)
		}
	}
}

func TestEachEngineHasANewTokenAndTheOldPortIfThatIsFree(t *testing.T) {
	home := newHome(t)
	before := logIn(t, connect(t, home))
	check.NoError(t, engine.Stop(t.Context(), home))
	equalPort := logIn(t, connect(t, home)).site == before.site
	if code, _ := before.get("/api/v1/settings"); !equalPort || code != http.StatusUnauthorized {
		t.Errorf("after a restart: same port %v, and the old login gave %d", equalPort, code)
	}

	check.NoError(t, engine.Stop(t.Context(), home))
	otherListener, err := net.Listen("tcp", strings.TrimPrefix(before.site, "http://"))
	check.NoError(t, err)
	defer otherListener.Close()
	logIn(t, connect(t, home))
}
