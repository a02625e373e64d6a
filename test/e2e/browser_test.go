//go:build lab

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/launcher"
)

// Blank machines never answer, so each stays at the step that its settings lead it to.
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
	check(t, err)
	// Given a program, the launcher downloads none. The lab runs as root, which rules out the sandbox, and ends every process.
	address, err := launcher.New().Bin(chromium).UserDataDir(scratch(t)).NoSandbox(true).Leakless(false).Set("disable-gpu").Launch()
	check(t, err)
	browser := rod.New().ControlURL(address).WithPanic(func(failure any) { t.Fatal(failure) }).MustConnect().NoDefaultDevice()
	t.Cleanup(func() { _ = browser.Close() })
	return tab{browser.MustPage().MustSetViewport(1280, 1000, 1, false), t}
}

// pageText reads all that a person can, on one line. The UI shows summaries and details in frames.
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
	deadline := time.Now().Add(time.Minute)
	for _, pattern := range patterns {
		for text := ""; !regexp.MustCompile(pattern).MatchString(text); time.Sleep(100 * time.Millisecond) {
			if time.Now().After(deadline) {
				b.t.Fatalf("%s: no %q in: %s", name, pattern, text)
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

func TestTheWebUIShowsWhichMachineIsAtWhichStep(t *testing.T) {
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
	b.MustNavigate(u.engine().UI)
	b.see("list", "shop@local:shop-web-1")
	b.click("a", "shop@local:shop-web-1")
	b.see("machine", "wait for cloud-init")

	for _, domain := range []string{"shop-web-domain-0", "shop-web-domain-1"} {
		tool(t, "virsh", "destroy", domain)
	}
	conn := u.connect()
	defer conn.Close()
	check(t, conn.Client.CancelWorkflow(t.Context(), "shop@local:shop-cache", ""))
	up.wait().expect(1)
	b.MustNavigate(strings.TrimSpace(u.must("ui", "--print")))
	b.see("failed", "FAILED", "shop-web-0: wait for cloud-init: the machine is stopped")
}
