//go:build lab

// Bench compares Drover with virsh, OpenTofu and virter, and prints the table of docs/performance.md. It runs in the lab. When it is
// given arguments, it acts as the drover command, with the in-memory provider.
package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"time"

	"github.com/drover-vm/drover/internal/engine"
	"github.com/drover-vm/drover/internal/engine/server"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/provider/memory"
	"github.com/drover-vm/drover/internal/session"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/internal/transport"
	"github.com/drover-vm/drover/starter"
	"github.com/drover-vm/drover/worker"
)

// bench holds the settings.
type bench struct {
	// pairs is how often the real guests are timed. It is more than runs, because their boot time varies a lot.
	runs, pairs int
	// drover is the path of the real binary, and inMemory is the path of this one.
	drover, inMemory string
	// peers is the folder with the other tools. A tool that is not there is not measured.
	peers string
	wait  time.Duration
}

func main() {
	if len(os.Args) > 1 {
		os.Exit(starter.Main(serveInMemory))
	}
	b := bench{
		runs:   must(strconv.Atoi(cmp.Or(os.Getenv("DROVER_BENCH_RUNS"), "3"))),
		pairs:  must(strconv.Atoi(cmp.Or(os.Getenv("DROVER_BENCH_PAIRS"), "7"))),
		drover: os.Getenv("DROVER_BIN"), inMemory: must(os.Executable()), peers: os.Getenv("DROVER_BENCH_PEER"),
		wait: must(time.ParseDuration(cmp.Or(os.Getenv("DROVER_BENCH_WAIT"), "3m"))),
	}
	chosen := must(regexp.Compile(os.Getenv("DROVER_BENCH_PARTS")))
	parts := []struct {
		name    string
		measure func() []row
	}{
		{"blank", b.blank}, {"guests", b.guests}, {"provision", b.provision}, {"bake", b.bake},
		{"scale", b.scale}, {"memory", b.thousand}, {"hosts", b.hosts}, {"fleet", b.fleet},
		{"image", b.image}, {"render", b.render}, {"wait", b.longWait}, {"heal", b.heal},
	}

	var rows []row
	for _, part := range parts {
		if chosen.MatchString(part.name) {
			log.Println("measuring:", part.name)
			rows = append(rows, part.measure()...)
		}
	}
	fmt.Print(table(rows))
}

// hasPeer reports whether the folder of peers has a program.
func (b bench) hasPeer(program string) bool {
	_, err := os.Stat(filepath.Join(b.peers, program))
	return b.peers != "" && err == nil
}

func serveInMemory(ctx context.Context, home string) error {
	hypervisor, hosts := memory.New(), &memory.Hosts{StartTime: simulatedStart}
	return server.Run(ctx, engine.Home(home), worker.Embedded(func(target spec.Target, env session.Env) (*provider.Provider, error) {
		if transport.IsLocal(target.URI) {
			return hypervisor.Open(target, env)
		}
		return hosts.Open(target, env)
	}))
}
