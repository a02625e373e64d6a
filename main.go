// Drover brings up clusters of virtual machines from one short file.
package main

import (
	"context"
	"os"

	"github.com/drover-vm/drover/internal/engine"
	"github.com/drover-vm/drover/internal/engine/server"
	"github.com/drover-vm/drover/internal/provider/registry"
	"github.com/drover-vm/drover/starter"
	"github.com/drover-vm/drover/worker"
)

func main() {
	os.Exit(starter.Main(func(ctx context.Context, home string) error {
		return server.Run(ctx, engine.Home(home), worker.Embedded(registry.Open))
	}))
}
