//go:build lab && slow

package e2e

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/session"
	"github.com/drover-vm/drover/test/check"
	"github.com/drover-vm/drover/test/labhosts"
)

// The stack starts on kvm2 alone, which is not the first host of the list.
const (
	commandsStack = `
name: shop
network: {bridge: br-commands, cidr: 203.0.113.0/24}
defaults: {image: $LAB_IMAGES/blank.qcow2, guest: none, memory: 64MiB}
groups:
  web: {count: 1, address_offset: 20}
`
	onOneHost    = "libvirt: {uri: qemu+ssh://kvm2/system}\n"
	onThreeHosts = "libvirt: {hosts: {kvm1: qemu+ssh://kvm1/system, kvm2: qemu+ssh://kvm2/system, kvm3: qemu+ssh://kvm3/system}}\n"
)

// hostsOfMachines returns each machine's host and power.
func (u *user) hostsOfMachines(flags ...string) map[string]string {
	u.t.Helper()
	type status struct {
		Machines []struct{ Hostname, Host, Power string }
	}
	placed := map[string]string{}
	for _, m := range jsonOf[status](u, append([]string{"status"}, flags...)...).Machines {
		placed[m.Hostname] = m.Host + " " + m.Power
	}
	return placed
}

// wantHops checks that the inventory and ssh-config reach each machine through the host that it is on.
func (u *user) wantHops() {
	u.t.Helper()
	type login struct {
		Machine string
		Proxy   string `json:"proxy_command"`
	}
	placed, logins, lines := u.hostsOfMachines(), jsonOf[[]login](u, "ssh-config"), strings.Split(u.read("shop.inventory.ini"), "\n")
	check.Equal(u.t, "the logins", len(logins), len(placed))
	for _, l := range logins {
		host, _, _ := strings.Cut(placed[l.Machine], " ")
		check.Equal(u.t, "the ProxyCommand of "+l.Machine, l.Proxy, "ssh -o BatchMode=yes -W '[%h]:%p' "+host)
		if !slices.ContainsFunc(lines, func(line string) bool {
			return strings.HasPrefix(line, l.Machine+" ") && strings.Contains(line, " "+host)
		}) {
			u.t.Errorf("the inventory does not reach %s through %s:\n%s", l.Machine, host, strings.Join(lines, "\n"))
		}
	}
}

// Each step depends on the steps before it.
func TestSlowCommandsOnSeveralHosts(t *testing.T) {
	hosts := labhosts.Start(t, 3)
	labhosts.Bridge(t, "br-commands")
	u := newUser(t, onOneHost+commandsStack)
	viaKVM3 := []string{"--name", "shop", "--uri", hosts[2].URI()}
	withNoFile := *u
	withNoFile.dir = scratch(t)

	u.must("up")
	u.run("move", "web-0", "--to", "kvm1").expect(1, "has only one hypervisor")
	u.run("stop", "--without", "kvm1").expect(1, "--without is for a stack on several hosts")
	u.write("stack.yaml", onThreeHosts+strings.Replace(commandsStack, "count: 1", "count: 3", 1))
	u.run("plan").expect(0, "HOST", "kvm1", "kvm3")
	u.run("up").expect(0, "MACHINE     GROUP  HOST  ADDRESS", "Stack shop is ready.")
	spread := map[string]string{"shop-web-0": "kvm2 running", "shop-web-1": "kvm1 running", "shop-web-2": "kvm3 running"}
	check.Equal(t, "the machines", u.hostsOfMachines(), spread)
	check.Equal(t, "the machines, from one URI", withNoFile.hostsOfMachines(viaKVM3...), spread)
	check.Equal(t, "the runs, with the one from before the stack grew", len(jsonOf[[]struct{}](u, "history")), 2)
	u.wantHops()
	u.run("up", "--uri", hosts[0].URI()).expect(1, "names only one URI")
	u.run("plan", "--without", "kvm4").expect(1, `no host "kvm4"`)

	// Another stack is on one of the hosts.
	u.must("up", "--name", "solo", "--uri", hosts[0].URI(), "--set", "groups.web={count: 1, address_offset: 40}")
	type listed struct {
		Stack                      string
		Hosts                      []string
		Machines, Running, Unknown int
	}
	shop, solo := listed{"shop", []string{"kvm1", "kvm2", "kvm3"}, 3, 3, 0}, listed{"solo", []string{"kvm1"}, 1, 1, 0}
	check.Equal(t, "the stacks", jsonOf[[]listed](u, "list"), []listed{shop, solo})
	check.Equal(t, "the stacks on kvm3", jsonOf[[]listed](&withNoFile, "list", "--uri", hosts[2].URI()), []listed{shop})
	u.must("down", "--name", "solo", "--uri", hosts[0].URI(), "--yes")
	type image struct {
		Host   string
		UsedBy []string `json:"used_by"`
	}
	var imageHosts []string
	for _, image := range jsonOf[[]image](u, "images", "list") {
		imageHosts = append(imageHosts, image.Host)
		check.Equal(t, "the stack uses the image on "+image.Host, slices.Contains(image.UsedBy, "stack shop"), true)
	}
	check.Equal(t, "the hosts of the images", imageHosts, []string{"kvm1", "kvm2", "kvm3"})
	u.run("images", "prune").expect(0, "There is no unused image")
	u.run("doctor").expect(0, "kvm1: libvirt", "kvm3: pool")

	hosts[2].Libvirtd(t, "kill")
	u.run("status").expect(0, "warning: host kvm3 is out of reach", "unknown: its host is out of reach")
	u.run("status", "--check").expect(1, "shop-web-2", "its state is unknown")
	shop.Running, shop.Unknown = 2, 1
	check.Equal(t, "the stacks without kvm3", jsonOf[[]listed](u, "list"), []listed{shop})
	u.run("images", "list").expect(0, "warning: left out host kvm3", "kvm2")
	u.run("doctor").expect(0, "kvm3: libvirt")
	u.run("plan", "--detailed-exitcode").expect(2, "Host kvm3 is out of reach", "The state of shop-web-2 is unknown.")
	u.run("up", "--without", "kvm3").expect(0, "Stack shop is ready, except for the machines on kvm3, which is out of reach.")
	u.wantHops()
	hosts[2].Libvirtd(t, "start")

	u.run("move", "web-0", "--to", "kvm9").expect(1, "its hosts are: kvm1, kvm2, kvm3")
	u.run("move", "web-0", "--to", "kvm1").expect(0, "kvm2 -> kvm1", "web-0 is on kvm1.")
	u.wantHops()
	withNoFile.run(append([]string{"drain", "kvm3"}, viaKVM3...)...).expect(0, "Stack shop has no machine on kvm3.")
	check.Equal(t, "the machines after the moves", u.hostsOfMachines(), map[string]string{"shop-web-0": "kvm1 running", "shop-web-1": "kvm1 running", "shop-web-2": "kvm2 running"})
	u.wantHops()
	u.run("history").expect(0, "move web-0 --to kvm1", "drain kvm3")

	u.run("down").expect(1, "on kvm1, kvm2 and kvm3, this destroys the data of 3 machines")
	u.run("down", "--yes").expect(0, "Stack shop is gone from kvm1, kvm2 and kvm3.")
	wantEmpty(t, hosts...)
	keys, _ := filepath.Glob(filepath.Join(u.home, "*", "shop@*", "id_ed25519"))
	check.Equal(t, "the login keys that are left", keys, nil)
}

func TestSlowALayerIsExportedFromTheHostThatHasIt(t *testing.T) {
	hosts := labhosts.Start(t, 3)
	labhosts.Bridge(t, "br-commands")
	const bakes = `
name: shop
network: {bridge: br-commands}
defaults: {image: base.raw, memory: 64MiB, wait: started}
groups: {web: {bake: {run: [make]}}, plain: {}}
`
	u := newUser(t, onOneHost+bakes)
	u.write("base.raw", string(rawImage(7)))
	forger := newLayerForger(u, session.Current())
	u.must("up", "--set", "groups.web=null")
	tool(t, "virsh", "-c", hosts[1].URI(), "vol-create-as", "default", "layer", "1M", "--format", "qcow2", "--backing-vol", "shop-base-0", "--backing-vol-format", "raw")
	parent := record.Volume{Pool: "default", Name: "shop-base-0"}
	seen := check.Must(forger.Driver.DescribeImages(t.Context(), record.Base{Volume: parent}))(t)[parent]
	forger.add("layer", fmt.Sprintf("sha256:%x", sha256.Sum256(rawImage(7))), &record.Parent{Volume: parent, Format: "raw", Size: seen.Size, Version: seen.Version})

	u.write("stack.yaml", onThreeHosts+bakes)
	u.must("up", "--set", "groups.web.host=kvm2")
	check.Equal(t, "the layer", jsonOf[exported](u, "images", "export", "web", "-o", "file.qcow2").Layer, "layer")
	u.wantFlatCopy("file.qcow2", filepath.Join(u.dir, "base.raw"))
	withNoFile := *u
	withNoFile.dir = scratch(t)
	withNoFile.must("images", "export", "web", "-o", "record.qcow2", "--name", "shop", "--uri", hosts[0].URI())
	withNoFile.wantFlatCopy("record.qcow2", filepath.Join(u.dir, "base.raw"))

	u.run("down", "--yes").expect(0, "stays cached on kvm2")
	u.run("images", "prune").expect(0, "kvm2", "Removed 2 images")
	wantEmpty(t, hosts...)
}
