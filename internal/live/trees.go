package live

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/drover-vm/drover/internal/image"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/internal/tree"
)

// Trees returns the local files and folders that these profiles stream. It scans each only once, so that all the steps of a run agree.
func (p *Planner) Trees(ctx context.Context, s *spec.Stack, texts seal.Texts, profiles ...spec.Profile) (map[seal.Ref]*tree.Tree, error) {
	p.scanning.Lock()
	defer p.scanning.Unlock()
	if p.trees == nil {
		p.trees = map[seal.Ref]*tree.Tree{}
	}
	trees := map[seal.Ref]*tree.Tree{}
	for _, profile := range profiles {
		for _, ref := range profile.Streamed() {
			if p.trees[ref] == nil {
				cache, _ := image.CacheDir(p.Env) // Without a cache, each run reads every file.
				// The files that a run writes hold secrets, and would make the folder differ after each run.
				writer := cmp.Or(p.BakesFor, s)
				scanner := tree.Scanner{CacheDir: cache, Skip: append(slices.Collect(maps.Keys(writer.SavedOutputs())), writer.Inventory.Path)}
				scanned, err := scanner.Scan(ctx, texts[ref])
				if err != nil {
					return nil, err
				}
				p.trees[ref] = scanned
			}
			trees[ref] = p.trees[ref]
		}
	}
	return trees, nil
}

// Digests returns the digest of each tree.
func Digests(trees map[seal.Ref]*tree.Tree) map[seal.Ref]string {
	digests := map[seal.Ref]string{}
	for ref, t := range trees {
		digests[ref] = t.Digest
	}
	return digests
}
