//go:build lab

package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"
	"syscall"

	"github.com/prometheus/procfs"
	"go.temporal.io/api/workflowservice/v1"
	"go.yaml.in/yaml/v3"

	"github.com/drover-vm/drover/internal/engine"
)

// drover runs Drover as a new user would: its engine has never run.
type drover struct {
	*folder
	binary string
	// peakKiB is the highest peak resident memory of any command so far.
	peakKiB int64
}

type stackFile struct {
	Name    string
	Network struct{ CIDR string }
	Groups  map[string]group
}

type group struct {
	Count                     int
	Image, Memory, Disk, Wait string
	Packages                  []string                    `yaml:",omitempty"`
	Bake                      struct{ Packages []string } `yaml:",omitempty"`
}

func newStackFile(name, cidr string, j job) stackFile {
	g := group{Count: j.machines, Image: j.image, Memory: fmt.Sprint(j.memoryMiB, "MiB"), Disk: "4GiB", Wait: "started"}
	g.Packages, g.Bake.Packages = j.packages, j.baked
	if j.boot {
		g.Wait = "provisioned"
	}
	file := stackFile{Name: name, Groups: map[string]group{"m": g}}
	file.Network.CIDR = cidr
	return file
}

func newDrover(binary string, j job) *drover {
	d := &drover{folder: newFolder(), binary: binary}
	d.env = []string{"DROVER_HOME=" + d.file("home"), "DROVER_CACHE=" + d.file("cache")}
	d.writeStack("stack.yaml", newStackFile("bench", "10.201.0.0/21", j))
	return d
}

func (d *drover) writeStack(name string, file stackFile) { d.write(name, must(yaml.Marshal(file))) }

func (d *drover) time(args ...string) float64 {
	if args[0] == "up" {
		args = append(args, "--verbose") // for the line that says where the time went
	}
	return d.timeQuietly(args...)
}

// timeQuietly does not add --verbose, with which the command logs in to each guest that it provisions.
func (d *drover) timeQuietly(args ...string) float64 {
	cmd := d.command(d.binary, args...)
	var output []byte
	var err error
	seconds := timed(func() { output, err = cmd.CombinedOutput() })
	if err != nil {
		log.Panicf("%s: %v\n%s", cmd, err, output)
	}
	for line := range strings.Lines(string(output)) {
		if strings.HasPrefix(line, "The run took") {
			log.Printf("%s, %.2f s. %s", args[0], seconds, line)
		}
	}
	d.peakKiB = max(d.peakKiB, cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
	return seconds
}

func (d *drover) home() engine.Home { return engine.Home(d.file("home")) }

// peakMegabytes returns the engine's peak resident memory, plus that of the largest command.
func (d *drover) peakMegabytes() float64 {
	process := must(procfs.NewProc(must(engine.Status(context.Background(), d.home())).PID))
	return (float64(must(process.NewStatus()).VmHWM) + float64(d.peakKiB<<10)) / 1e6
}

// longestHistory counts the events of the longest workflow that has ended.
func (d *drover) longestHistory() float64 {
	ctx := context.Background()
	conn := must(engine.Attach(ctx, d.home()))
	defer conn.Close()
	var longest int64
	request := &workflowservice.ListWorkflowExecutionsRequest{}
	for {
		page := must(conn.Client.ListWorkflow(ctx, request))
		for _, run := range page.GetExecutions() {
			// The list can be out of date for a run that has just ended, so describe each run.
			described := must(conn.Client.DescribeWorkflowExecution(ctx, run.GetExecution().GetWorkflowId(), run.GetExecution().GetRunId()))
			longest = max(longest, described.GetWorkflowExecutionInfo().GetHistoryLength())
		}
		if request.NextPageToken = page.GetNextPageToken(); len(request.NextPageToken) == 0 {
			return float64(longest)
		}
	}
}

func (d *drover) close() {
	d.run(d.binary, "engine", "stop")
	check(os.RemoveAll(d.path))
}
