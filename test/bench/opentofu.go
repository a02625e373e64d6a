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

//go:embed opentofu.tf
var tofuConfig []byte

// cleanupScript removes OpenTofu's state, and everything that it created in the lab.
const cleanupScript = `rm -f terraform.tfstate* .terraform.tfstate.lock.info
for domain in $(virsh list --all --name); do virsh "destroy $domain; undefine $domain"; done
rm -f ` + poolPath + `/*
virsh 'net-destroy tofu; net-undefine tofu; pool-refresh default'`

// openTofu runs OpenTofu with the libvirt provider.
type openTofu struct {
	*folder
	tofu string
	// stallTimeout is how long tofu may run without creating anything before it is killed.
	stallTimeout time.Duration
}

type tofuJob struct {
	Image    string `json:"image"`
	Machines int    `json:"machines"`
	Memory   int    `json:"memory"`
	Boot     bool   `json:"boot"`
}

func newOpenTofu(binaries string, j job) openTofu {
	o := openTofu{newFolder(), filepath.Join(binaries, "tofu"), 25 * time.Second}
	if j.boot {
		o.stallTimeout = 3 * time.Minute
	}
	o.keyPair()
	o.write("main.tf", tofuConfig)
	// HCL's writer cannot quote an attribute's name, which a provider's address needs.
	overrides := hclwrite.TokensForValue(cty.MapVal(map[string]cty.Value{"dmacvicar/libvirt": cty.StringVal(binaries)}))
	o.write("tofurc", []byte("provider_installation {\ndev_overrides "+string(overrides.Bytes())+"\n}\n"))
	o.env = []string{
		"TF_CLI_CONFIG_FILE=" + o.file("tofurc"), "CHECKPOINT_DISABLE=1",
		"TF_VAR_job=" + string(must(json.Marshal(tofuJob{j.image, j.machines, j.memoryMiB, j.boot}))),
	}
	return o
}

// retry runs tofu until it succeeds, and returns the time of the successful attempt. After each failure it runs the cleanup
// script. Retries are needed because the provider's streams often hang or end early.
func (o openTofu) retry(cleanup string, args ...string) float64 {
	for range 20 {
		var err error
		if seconds := timed(func() { err = o.runOrKill(args) }); err == nil {
			return seconds
		}
		log.Printf("OpenTofu's %s failed: %v", args[0], err)
		o.run("sh", "-c", cleanup)
	}
	panic("OpenTofu's " + args[0] + " never succeeds")
}

func (o openTofu) runOrKill(args []string) error {
	cmd := o.command(o.tofu, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lines := bufio.NewScanner(must(cmd.StdoutPipe()))
	check(cmd.Start())
	stuck := time.AfterFunc(o.stallTimeout, func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) })
	defer stuck.Stop()
	for lines.Scan() {
		if strings.Contains(lines.Text(), "Creation complete") {
			stuck.Reset(o.stallTimeout)
		}
	}
	return cmd.Wait()
}

func (o openTofu) apply() float64 { return o.retry(cleanupScript, "apply", "-auto-approve") }

// plan and destroy use flags that stop the provider from reading volumes in parallel, which always fails.
func (o openTofu) plan() float64 { return o.retry(":", "plan", "-parallelism=1") }

func (o openTofu) destroy() float64 {
	return timed(func() { o.run(o.tofu, "destroy", "-auto-approve", "-refresh=false") })
}
