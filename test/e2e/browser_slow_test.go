//go:build lab && slow

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/launcher"

	"github.com/drover-vm/drover/test/check"
)

// Blank machines never answer, so each machine of this stack stays at a known step.
const stuckStack = `
name: shop
network: {cidr: 10.98.0.0/24}
defaults: {image: $LAB_IMAGES/blank.qcow2, memory: 64MiB}
groups:
  db: {guest: none}
  cache: {guest: none, settle: 1h}
  web: {count: 2}
  lb: {after: [web]}
`

// tab is a page in Chromium.
type tab struct {
	*rod.Page
	t *testing.T
}

func openTab(t *testing.T) tab {
	t.Helper()
	chromium, err := exec.LookPath("chromium")
	check.NoError(t, err)
	// Bin stops the launcher from downloading a browser. Chromium's sandbox does not work for root.
	// Leakless is not needed, because the lab ends every process.
	address, err := launcher.New().Bin(chromium).UserDataDir(scratch(t)).NoSandbox(true).Leakless(false).Set("disable-gpu").Launch()
	check.NoError(t, err)
	browser := rod.New().ControlURL(address).WithPanic(func(failure any) { t.Fatal(failure) }).MustConnect().NoDefaultDevice()
	t.Cleanup(func() { _ = browser.Close() })
	return tab{browser.MustPage().MustSetViewport(1280, 1000, 1, false), t}
}

// pageText returns all visible text, on one line. The UI shows summaries and details in frames.
const pageText = `() => [document, ...[...document.querySelectorAll("iframe")].filter(f => f.checkVisibility()).map(f => f.contentDocument)]
	.map(d => d?.body?.innerText).join(" ").replace(/\s+/g, " ")`

// see waits until the page matches every pattern. It saves a screenshot if $DROVER_SHOTS names a folder.
func (b tab) see(name string, patterns ...string) {
	b.t.Helper()
	if dir := os.Getenv("DROVER_SHOTS"); dir != "" {
		defer func() {
			time.Sleep(time.Second) // for animations
			b.MustScreenshot(filepath.Join(dir, name+".png"))
		}()
	}
	deadline, loaded := time.Now().Add(2*time.Minute), time.Now()
	for _, pattern := range patterns {
		for text := ""; !regexp.MustCompile(pattern).MatchString(text); time.Sleep(100 * time.Millisecond) {
			if time.Now().After(deadline) {
				b.t.Fatalf("%s: no %q in: %s", name, pattern, text)
			}
			// The UI queries a run's details only once, and on a busy host that query can time out.
			if time.Since(loaded) > 15*time.Second {
				b.MustReload()
				loaded = time.Now()
			}
			if read, err := b.Eval(pageText); err == nil { // it fails while a page loads
				text = read.Value.Str()
			}
		}
	}
}

// click clicks the element whose whole text is given.
func (b tab) click(selector, text string) {
	b.t.Helper()
	b.Timeout(2*time.Minute).MustElementR(selector, `^\s*`+regexp.QuoteMeta(text)+`\s*$`).MustEval(`() => this.click()`)
}

// wantNoLeak follows a link from the UI to another server on 127.0.0.1, which must get no cookie and no address of the UI.
func (b tab) wantNoLeak(base string) {
	b.t.Helper()
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "cookie=%q referer=%q", r.Header.Get("Cookie"), r.Referer())
	}))
	defer other.Close()
	page := b.MustInfo().URL
	check.Equal(b.t, "cookies for the UI", len(b.MustCookies(base+"/")), 1)
	b.MustEval(`address => { location.href = address }`, other.URL+"/namespaces/default/workflows")
	b.see("other-server", `cookie="" referer=""`)
	b.MustNavigate(page)
}

// wantNoWrites checks that a run's page offers only to cancel, and that the server refuses other changes.
func (b tab) wantNoWrites(base string) {
	b.t.Helper()
	b.see("actions", "Request Cancellation")
	offered := b.MustEval(`() => [...document.querySelectorAll("button, [role=menuitem]")]
		.filter(e => !e.disabled && e.getAttribute("aria-disabled") != "true").map(e => e.textContent.trim()).join("|")`).Str()
	check.Equal(b.t, "a button that changes a run", regexp.MustCompile(`Terminate|Reset|Signal|an Update|Pause|Start Workflow`).FindString(offered), "")
	reply := b.MustEval(`address => fetch(address, {method: "POST", body: "{}"}).then(reply => reply.text())`,
		base+"/api/v1/namespaces/default/workflows/shop@local/terminate").Str()
	check.Equal(b.t, "refused: "+reply, strings.Contains(reply, "can only read, query and cancel"), true)
}

// tunnel forwards another port to the UI, as `ssh -L` does. It returns the address with that port and another host name.
func tunnel(t *testing.T, address string) string {
	t.Helper()
	link, err := url.Parse(address)
	check.NoError(t, err)
	// This proxy leaves the Host header as the browser sent it.
	proxy := httptest.NewServer(httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: link.Host}))
	t.Cleanup(func() {
		proxy.CloseClientConnections()
		proxy.Close()
	})
	return strings.Replace(proxy.URL, "127.0.0.1", "localhost", 1) + link.RequestURI()
}

func TestSlowTheWebUIShowsWhichMachineIsAtWhichStep(t *testing.T) {
	u := newUser(t, stuckStack)
	up := u.start("up")
	for _, step := range []string{"shop-db: ready", "shop-cache: settle", "shop-web-0: wait for cloud-init", "shop-web-1: wait for cloud-init"} {
		up.await(step)
	}
	b := openTab(t)
	b.MustNavigate(u.engine().UI)
	b.see("no-login", "needs a login")

	address := strings.TrimSpace(u.must("ui", "--print"))
	b.MustNavigate(address)
	b.see("run", "shop@local", "RUNNING", "shop-db 10.98.0.2 ready", "shop-cache 10.98.0.3 settle",
		"shop-web-1 10.98.0.5 wait for cloud-init", "shop-lb 10.98.0.6 waiting for web")
	base, _, _ := strings.Cut(b.MustInfo().URL, "/namespaces/")
	b.wantNoLeak(base)
	b.wantNoWrites(base)
	b.MustNavigate(tunnel(t, address))
	b.see("tunnel", "shop-db 10.98.0.2 ready")
	b.MustNavigate(base + "/")
	b.see("list", "shop@local:shop-web-1")
	b.click("a", "shop@local:shop-web-1")
	b.see("machine", "wait for cloud-init")

	for _, domain := range []string{"shop-web-domain-0", "shop-web-domain-1"} {
		tool(t, "virsh", "destroy", domain)
	}
	b.MustNavigate(base + "/namespaces/default/workflows")
	b.click("a", "shop@local:shop-cache")
	b.click("button", "Request Cancellation")
	b.click("dialog[open] button", "Confirm")
	up.wait().expect(1)
	b.MustNavigate(strings.TrimSpace(u.must("ui", "--print")))
	b.see("failed", "FAILED", "shop-web-0: wait for cloud-init: the machine is stopped")
}
