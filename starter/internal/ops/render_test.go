package ops

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/test/check"
)

// largeStack writes a stack in which each machine has its own group and settings. The long names make the lists of peers large.
func largeStack(t *testing.T, machines int) stack.Options {
	t.Helper()
	var text strings.Builder
	text.WriteString("name: a-stack-with-a-long-name\nnetwork: {cidr: 10.8.0.0/16}\ndefaults: {image: debian-12}\ngroups:\n")
	for i := range machines {
		fmt.Fprintf(&text, "  a-group-with-a-long-name-%d: {packages: [p%d]}\n", i, i)
	}
	file := filepath.Join(t.TempDir(), "stack.yaml")
	check.NoError(t, os.WriteFile(file, []byte(text.String()), 0o644))
	return stack.Options{Files: []string{file}}
}

// allocated is a measure of work that does not depend on the host's load.
type allocated struct{ objects, bytes uint64 }

func allocatedBy(work func()) allocated {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return allocated{after.Mallocs - before.Mallocs, after.TotalAlloc - before.TotalAlloc}
}

func bytesInUse() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func renderCost(t *testing.T, machines int, names ...string) allocated {
	t.Helper()
	s := check.Must(stack.Load(largeStack(t, machines)))(t)
	return allocatedBy(func() { check.NoError(t, Render(s, RenderOptions{Names: names}, func(File) error { return nil })) })
}

func TestRenderListsThePeersOnlyOnce(t *testing.T) {
	if small, large := renderCost(t, 30).objects, renderCost(t, 300).objects; large > 11*small {
		t.Errorf("30 machines take %d allocations, and 300 take %d", small, large)
	}
}

func TestRenderBuildsOnlyTheChosenMachine(t *testing.T) {
	if one, all := renderCost(t, 100, "a-group-with-a-long-name-7").objects, renderCost(t, 100).objects; one > all/5 {
		t.Errorf("one machine takes %d allocations, and all take %d", one, all)
	}
}

func TestRenderDoesNotHoldItsOutput(t *testing.T) {
	s := check.Must(stack.Load(largeStack(t, 200)))(t)
	before, files, written, held := bytesInUse(), 0, 0, 0
	check.NoError(t, Render(s, RenderOptions{}, func(file File) error {
		if files%200 == 0 {
			held = max(held, bytesInUse()-before)
		}
		files, written = files+1, written+len(file.Content)
		return nil
	}))
	if held > written/4 {
		t.Errorf("Render held %d bytes, and wrote %d", held, written)
	}
}

func TestRenderStopsWhenAWriteFails(t *testing.T) {
	full, calls := errors.New("the disk is full"), 0
	err := Render(check.Must(stack.Load(largeStack(t, 2)))(t), RenderOptions{}, func(File) error { calls++; return full })
	if !errors.Is(err, full) || calls != 1 {
		t.Errorf("Render returned %v after %d writes", err, calls)
	}
}

func TestValidationCostIsLinearInTheStackSize(t *testing.T) {
	cost := func(machines int) uint64 {
		source := largeStack(t, machines)
		return allocatedBy(func() { check.Must(Validate(source))(t) }).bytes
	}
	if small, large := cost(30), cost(300); large > 12*small {
		t.Errorf("30 machines allocate %d bytes, and 300 allocate %d", small, large)
	}
}

func TestRenderShowsWhatIsBaked(t *testing.T) {
	source := largeStack(t, 1)
	source.Set = []string{"defaults.bake={packages: [git], files: {/etc/a: {content: text}}, run: [echo baked]}"}
	var baked []string
	check.NoError(t, Render(check.Must(stack.Load(source))(t), RenderOptions{}, func(f File) error {
		if _, name, found := strings.Cut(f.Path, "/bake/"); found {
			baked = append(baked, name)
		}
		return nil
	}))
	check.Equal(t, "the files of the bake", baked, []string{"files/etc/a", "steps/packages", "steps/run[0]"})
}
