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

func (p peer) time(args ...string) float64 { return timed(func() { p.run(p.tofu, args...) }) }

// apply starts afresh if the provider hangs, as it often does while it uploads. Only an apply that ends counts.
func (p peer) apply() float64 {
	for range 20 {
		var err error
		if seconds := timed(func() { err = p.applyUnlessStuck() }); err == nil {
			return seconds
		}
		log.Println("the peer's apply failed:", err)
		p.run("sh", "-c", sweep)
	}
	panic("the peer's apply never ends")
}

func (p peer) applyUnlessStuck() error {
	cmd := p.command(p.tofu, "apply", "-auto-approve")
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

// plan and destroy keep the provider from reading volumes side by side, which fails.
// Even alone, a read now and then comes back short, so the first plan that succeeds counts.
func (p peer) plan() float64 {
	for range 20 {
		var err error
		if seconds := timed(func() { err = p.command(p.tofu, "plan", "-parallelism=1").Run() }); err == nil {
			return seconds
		}
		log.Println("the peer's plan failed:", err)
	}
	return p.time("plan", "-parallelism=1")
}

func (p peer) destroy() float64 { return p.time("destroy", "-auto-approve", "-refresh=false") }
