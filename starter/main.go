// Package starter is the way into Drover, for people and for Go programs.
//
// [Main] is the command line. [Up], [Down], [Plan] and [Status] do what the commands with those names do.
// docs/go.md is the manual.
package starter

import (
	"context"
	"os"
	"os/signal"

	"github.com/drover-vm/drover/starter/internal/cli"
)

// Serve runs the embedded engine in Drover's folder. The caller of Main supplies it, so that other programs that import
// this package do not link Temporal's server.
type Serve func(ctx context.Context, home string) error

// Main runs the command that os.Args gives, on the process's standard streams, and returns its exit status.
func Main(serve Serve) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	context.AfterFunc(ctx, stop) // a second Ctrl-C ends the program at once
	return cli.Run(ctx, os.Args[1:], cli.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}, serve)
}
