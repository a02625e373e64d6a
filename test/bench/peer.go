//go:build lab

package main

import (
	"bufio"
	_ "embed"
	"encoding/json"
	"log"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
)

//go:embed peer.tf
var peerConfig []byte

// sweep empties the lab, and the peer's state.
const sweep = `rm -f terraform.tfstate* .terraform.tfstate.lock.info
for domain in $(virsh list --all --name); do virsh "destroy $domain; undefine $domain"; done
rm -f ` + poolPath + `/*
virsh 'net-destroy tofu; net-undefine tofu; pool-refresh default'`

// peer is OpenTofu with the libvirt provider.
type peer struct {
	*folder
	tofu string
	// patience is how long it may go without making anything.
	patience time.Duration
}

type peerJob struct {
	Image    string `json:"image"`
	Machines int    `json:"machines"`
	Memory   int    `json:"memory"`
	Boot     bool   `json:"boot"`
}

func newPeer(binaries string, j job) peer {
	p := peer{newFolder(), filepath.Join(binaries, "tofu"), 25 * time.Second}
	if j.boot {
		p.patience = 3 * time.Minute
	}
	p.keyPair()
	p.write("main.tf", peerConfig)
	// HCL's writer cannot quote an attribute's name, which a provider's address needs.
	overrides := hclwrite.TokensForValue(cty.MapVal(map[string]cty.Value{"dmacvicar/libvirt": cty.StringVal(binaries)}))
	p.write("tofurc", []byte("provider_installation {\ndev_overrides "+string(overrides.Bytes())+"\n}\n"))
	p.env = []string{
		"TF_CLI_CONFIG_FILE=" + p.file("tofurc"), "CHECKPOINT_DISABLE=1",
		"TF_VAR_job=" + string(must(json.Marshal(peerJob{j.image, j.machines, j.memoryMiB, j.boot}))),
	}
	return p
}

// persist returns the time of the first try that succeeds. The provider's streams often hang or come back short.
func (p peer) persist(between string, args ...string) float64 {
	for range 20 {
		var err error
		if seconds := timed(func() { err = p.unlessStuck(args) }); err == nil {
			return seconds
		}
		log.Printf("the peer's %s failed: %v", args[0], err)
		p.run("sh", "-c", between)
	}
	panic("the peer's " + args[0] + " never succeeds")
}

func (p peer) unlessStuck(args []string) error {
	cmd := p.command(p.tofu, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lines := bufio.NewScanner(must(cmd.StdoutPipe()))
	check(cmd.Start())
	stuck := time.AfterFunc(p.patience, func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) })
	defer stuck.Stop()
	for lines.Scan() {
		if strings.Contains(lines.Text(), "Creation complete") {
			stuck.Reset(p.patience)
		}
	}
	return cmd.Wait()
}

func (p peer) apply() float64 { return p.persist(sweep, "apply", "-auto-approve") }

// plan and destroy keep the provider from reading volumes side by side, which always fails.
func (p peer) plan() float64 { return p.persist(":", "plan", "-parallelism=1") }

func (p peer) destroy() float64 {
	return timed(func() { p.run(p.tofu, "destroy", "-auto-approve", "-refresh=false") })
}
