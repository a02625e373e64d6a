//go:build lab

package main

import (
	"context"
	"encoding/json"
	"log"
	"net"
	"net/http"
	"os/exec"
	"time"

	"github.com/prometheus/procfs"

	"github.com/drover-vm/drover/internal/engine"
)

// heal measures the engine while a healer checks 50 healthy machines, with the default settings and one HTTP probe each.
// The machines are blank, so this process takes their addresses and answers their probes.
func (b bench) heal() []row {
	const addresses, period = "10.201.0.128/25", 5 * time.Minute
	check(exec.Command("ip", "route", "add", "local", addresses, "dev", "lo").Run())
	defer func() { check(exec.Command("ip", "route", "delete", "local", addresses, "dev", "lo").Run()) }()
	server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})}
	listener := must(net.Listen("tcp", ":8080"))
	go func() { _ = server.Serve(listener) }()
	defer server.Close()

	var healing, idle samples
	for range b.runs {
		d := newDrover(b.drover, blankJob(50))
		up := []string{"up", "--set", "groups.m.address_offset=130", "--set", "groups.m.probes.page={port: 8080, http: /}"}
		d.time(up...)
		idle.add(d.percentOfACore(period))
		d.time(append(up, "--set", "heal={}")...)
		healing.add(d.percentOfACore(period))
		log.Println("percent of a core, with a healer", healing, "and without", idle)

		var status struct {
			Heal struct {
				Checked time.Time
				Report  []string
			}
		}
		check(json.Unmarshal(must(d.command(d.binary, "status", "--json").Output()), &status))
		if time.Since(status.Heal.Checked) > 90*time.Second || len(status.Heal.Report) != 1 {
			log.Panicf("the healer has not seen 50 healthy machines: %+v", status)
		}
		d.time("down", "--yes")
		d.close()
	}
	return []row{asMuch("CPU of the engine while its healer checks 50 machines", "% of a core", healing, "With no healer", idle)}
}

// percentOfACore measures the engine's use of the CPU over a period. It first lets the engine finish the last command's work.
func (d *drover) percentOfACore(period time.Duration) float64 {
	time.Sleep(30 * time.Second)
	process := must(procfs.NewProc(must(engine.Status(context.Background(), d.home())).PID))
	before := must(process.Stat()).CPUTime()
	time.Sleep(period)
	return 100 * (must(process.Stat()).CPUTime() - before) / period.Seconds()
}
