package ops

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/imagecache"
	"github.com/drover-vm/drover/internal/live"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/session"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/starter/internal/progress"
)

// ExportOptions say which layer Export writes, and where.
type ExportOptions struct {
	// Name is a group or a machine.
	Name string
	Path string
	// Force allows a file that exists to be replaced.
	Force  bool
	Report func(Event)
}

// Exported is a file that Export has written.
type Exported struct {
	File  string `json:"file"`
	Layer string `json:"layer"`
	// Bytes is the length of the file.
	Bytes int64 `json:"bytes"`
}

// Export writes a layer as one qcow2 file that has no backing file. It needs no engine.
func Export(ctx context.Context, source stack.Options, options ExportOptions) (Exported, error) {
	r := &reporter{report: options.Report}
	defer r.stopReporting()
	file, err := createPartial(options.Path, options.Force)
	if err != nil {
		return Exported{}, err
	}
	defer file.discard()
	exported := Exported{File: options.Path}
	if exported.Layer, err = exportLayer(ctx, source, options.Name, file, r); err != nil {
		return Exported{}, err
	}
	exported.Bytes, err = file.finish()
	return exported, err
}

// exportLayer writes the layer of a group or a machine to a file, and returns the layer's name.
func exportLayer(ctx context.Context, source stack.Options, name string, file *partialFile, r *reporter) (string, error) {
	s, err := locateHypervisor(source)
	if err != nil {
		return "", err
	}
	p, err := openStack(ctx, s.Name, spec.Locate(s).Target)
	if err != nil {
		return "", err
	}
	defer p.Close()
	layer, err := chooseLayer(ctx, p, source, name, r)
	if err != nil {
		return "", err
	}
	host, err := p.On(layer.Host())
	if err != nil {
		return "", err
	}
	cache := imagecache.Command{Provider: host, Holder: Holder(), Operation: "images export"}
	return layer.Name, exportWithProgress(ctx, cache, imagecache.Export{Layer: layer.At(""), Owner: Owner(), To: file}, r)
}

// chooseLayer returns the newest layer that fits the stack file. If there is no such layer or no file, it returns the one in the record.
func chooseLayer(ctx context.Context, p *provider.Provider, source stack.Options, name string, r *reporter) (record.Volume, error) {
	if !hasFile(source) {
		located, err := stack.Locate(source)
		if err != nil {
			return record.Volume{}, err
		}
		existing, err := live.Load(ctx, p, located.Name)
		if err != nil {
			return record.Volume{}, err
		}
		return plan.RecordedLayer(existing.Record, name)
	}
	desired, err := loadBakes(source)
	if err != nil {
		return record.Volume{}, err
	}
	m, err := plan.MachineToExport(desired.Stack, name)
	if err != nil {
		return record.Volume{}, err
	}
	actual, err := live.Observe(ctx, p.Store, p.Driver, desired.Stack)
	if err != nil {
		return record.Volume{}, err
	}
	newest, warnings, err := (&live.Planner{Env: session.Current(), Images: p.Driver}).NewestLayer(ctx, desired, actual, m)
	if r.warn(warnings...); err != nil {
		return record.Volume{}, err
	}
	if newest != nil {
		return newest.Volume, nil
	}
	notBaked, remedy := "no layer of "+name+" has been baked from the stack file and its image as they are now", "`drover up` bakes it"
	if actual.Record != nil {
		remedy = "`drover up --rebake` bakes it"
		if layer, err := plan.RecordedLayer(actual.Record, name); err == nil {
			r.warn(notBaked + ", so this is the older layer that " + name + " was made from; " + remedy)
			return layer, nil
		}
	}
	return record.Volume{}, fault.Permanent("%s", notBaked).Try("%s", remedy)
}

// loadBakes loads a stack of which only the bakes must be complete. An export needs none of its secrets.
func loadBakes(source stack.Options) (plan.Desired, error) {
	s, err := Load(source)
	if err != nil {
		return plan.Desired{}, err
	}
	if missing := slices.DeleteFunc(slices.Clone(s.Missing), func(p stack.Problem) bool { return !strings.Contains(p.Key, ".bake.") }); len(missing) > 0 {
		return plan.Desired{}, missing
	}
	return desiredState(s, seal.NewKey())
}

func exportWithProgress(ctx context.Context, cache imagecache.Command, export imagecache.Export, r *reporter) error {
	row := progress.Row{Name: export.Layer.Name, State: progress.Running, Began: time.Now()}
	r.emit(Event{Kind: RunStarted})
	defer r.emit(Event{Kind: RunEnded})
	var warned sync.Once
	export.Report = func(p imagecache.ExportProgress) {
		if ctx.Err() != nil && p.Step == imagecache.Flattening {
			warned.Do(func() {
				r.notice("The hypervisor cannot stop its copy, so Drover waits to delete it. Ctrl-C now leaves it for `drover images prune`.")
			})
		}
		now := row
		now.Step, now.Done, now.Total = string(p.Step), p.Done, p.Total
		r.emit(Event{Kind: StepChanged, Step: now})
	}
	err := cache.Export(ctx, export)
	r.endRow(ctx, row, err)
	return err
}
