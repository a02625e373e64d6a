package guest

import (
	"context"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/drover-vm/drover/internal/tree"
	"github.com/drover-vm/drover/test/check"
)

func inFolder(t *testing.T, dir, script string) {
	t.Helper()
	cmd := exec.Command("sh", "-ec", "umask 022; "+script)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v: %s", script, err, out)
	}
}

// listing describes everything in a folder.
func listing(t *testing.T, dir string) (lines []string) {
	t.Helper()
	for _, e := range check.Must(tree.Scanner{}.Scan(t.Context(), dir))(t).Entries {
		lines = append(lines, fmt.Sprintf("%q %s %s", e.Path, e.Mode, e.SHA256+e.Link))
	}
	return lines
}

func (g testGuest) transfer(source string) Transfer {
	return Transfer{Tree: check.Must(tree.Scanner{}.Scan(g.Context(), source))(g), Target: filepath.Join(g.dir, "opt", "app"), Mode: 0o640}
}

// send returns the number of bytes that it has sent.
func (g testGuest) send(transfers ...Transfer) int64 {
	g.Helper()
	var sent atomic.Int64
	check.Must(g.connect(g.Context()).Send(transfers, func(_, total int64) { sent.Store(total) }))(g)
	return sent.Load()
}

func TestAFolderArrivesAsItIsAndOnlyChangesFollow(t *testing.T) {
	g, source := newTestGuest(t), t.TempDir()
	target := g.transfer(source).Target
	for _, c := range []struct {
		change string
		bytes  int64
	}{
		{`mkdir -p bin/empty; printf 12345 >bin/tool; chmod 4750 bin/tool; ln -s bin/tool link; ln -s /no/where broken; : >nothing
		  printf 1 >"it's \"\$HOME\" é"; printf 1 >"$(printf 'new\nline\377')"; printf 1 >./-rf`, 8},
		{"touch bin/tool", 0},
		{"chmod 600 bin/tool; chmod 700 bin", 0},
		{"printf 123 >bin/tool; ln -sfn nothing link", 3},
		{"rm -r bin nothing; printf 12 >bin; mkdir nothing; printf 1 >nothing/inner", 3},
		{"rm link; printf 1 >link; rm bin; ln -s link bin", 1},
		{"rm -r ./*", 0},
	} {
		inFolder(t, source, c.change)
		check.Equal(t, "the bytes for "+c.change, g.send(g.transfer(source)), c.bytes)
		check.Equal(t, "the folder after "+c.change, listing(t, target), listing(t, source))
	}
	check.Equal(t, "the mode of the folder above", check.Must(os.Stat(filepath.Dir(target)))(t).Mode(), fs.ModeDir|0o755)
}

func TestATransferLeavesWhatIsTheGuestsOwn(t *testing.T) {
	g, source := newTestGuest(t), t.TempDir()
	inFolder(t, g.dir, "mkdir -p opt/app/etc; chmod 711 opt/app opt/app/etc; echo theirs >opt/app/etc/theirs; echo other >opt/app/other")
	inFolder(t, source, "mkdir etc data; echo seed | tee data/db data/unused kept etc/ours other")
	send := func() {
		transfer := g.transfer(source)
		transfer.Except = []string{transfer.Target + "/other"}
		g.send(transfer)
	}
	send()
	inFolder(t, g.dir, "echo rows | tee -a opt/app/data/db opt/app/kept")
	inFolder(t, source, "rm -r etc data other; echo new >new")
	send()
	inFolder(t, g.dir, `cd opt/app; { stat -c '%n %a' . etc; grep -r . | sort; } >../../report`)
	check.Equal(t, "the folder", strings.Fields(g.read("report")),
		strings.Fields(". 711 etc 711 data/db:rows data/db:seed etc/theirs:theirs kept:rows kept:seed new:new other:other"))
}

func TestAnInterruptedTransferLeavesNoHalfFileAndGoesOn(t *testing.T) {
	g, source := newTestGuest(t), t.TempDir()
	const files, size = 40, 1 << 20
	random, content := rand.NewChaCha8([32]byte{}), make([]byte, size)
	for i := range files {
		_, _ = random.Read(content)
		check.NoError(t, os.WriteFile(filepath.Join(source, fmt.Sprint(i)), content, 0o644))
	}
	transfer, whole := g.transfer(source), listing(t, source)
	ctx, cut := context.WithCancel(t.Context())
	defer cut()
	_, err := g.connect(ctx).Send([]Transfer{transfer}, func(done, total int64) {
		if done > total*2/3 {
			cut()
		}
	})
	check.Equal(t, "the transfer fails", err != nil, true)
	isHalf := func(line string) bool { return !slices.Contains(whole, line) }
	for deadline := time.Now().Add(20 * time.Second); len(check.Must(os.ReadDir(g.state+"/partial"))(t)) > 0 && time.Now().Before(deadline); {
		time.Sleep(20 * time.Millisecond)
	}
	check.Equal(t, "a half file is left", slices.ContainsFunc(listing(t, transfer.Target), isHalf), false)
	if again := g.send(transfer); again == 0 || again > files*size*2/3 {
		t.Errorf("the retry sent %d of %d bytes", again, files*size)
	}
	check.Equal(t, "the folder", listing(t, transfer.Target), whole)
}

func TestAFileThatChangesDuringTheRunIsNotInstalled(t *testing.T) {
	g, source := newTestGuest(t), filepath.Join(t.TempDir(), "file")
	write := func(text string) { check.NoError(t, os.WriteFile(source, []byte(text), 0o600)) }
	write("one")
	g.send(g.transfer(source))
	write("two")
	transfer := g.transfer(source)
	write("2nd")
	_, err := g.connect(t.Context()).Send([]Transfer{transfer}, func(int64, int64) {})
	check.Permanent(t, err, "has changed since the run began")
	check.Equal(t, "the guest's file", g.read("opt/app"), "one")
	check.Equal(t, "its mode", check.Must(os.Stat(transfer.Target))(t).Mode(), fs.FileMode(0o640))
}

func TestAFileIsNotSetuidUntilItsOwnerExists(t *testing.T) {
	g := newTestGuest(t)
	transfer := Transfer{Tree: tree.OfText("x"), Target: filepath.Join(g.dir, "tool"), Mode: 0o4755}
	for _, c := range []struct {
		owner   string
		unknown []string
		mode    fs.FileMode
	}{{"nobody-at-all", []string{"nobody-at-all"}, 0o755}, {g.login.User, nil, fs.ModeSetuid | 0o755}} {
		transfer.Owner = c.owner
		check.Equal(t, "unknown owners", check.Must(g.connect(t.Context()).Send([]Transfer{transfer}, func(int64, int64) {}))(t), c.unknown)
		check.Equal(t, "the mode", check.Must(os.Stat(transfer.Target))(t).Mode(), c.mode)
	}
}

func TestAFileCannotReplaceAFolderOfTheGuests(t *testing.T) {
	g := newTestGuest(t)
	inFolder(t, g.dir, "mkdir data; echo rows >data/db")
	_, err := g.connect(t.Context()).Send([]Transfer{{Tree: tree.OfText("x"), Target: filepath.Join(g.dir, "data"), Mode: 0o644}}, func(int64, int64) {})
	check.Permanent(t, err, "no folder has the name of a file")
	check.Equal(t, "the guest's data", g.read("data/db"), "rows\n")
}

func TestAFolderAndAnEntryInsideItTakeTheFileFromEachOther(t *testing.T) {
	g, source := newTestGuest(t), t.TempDir()
	inFolder(t, source, "printf folder >conf")
	folder := g.transfer(source)
	entry := Transfer{Tree: tree.OfText("entry"), Target: folder.Target + "/conf", Mode: 0o644}
	for range 2 {
		g.send(folder)
		check.Equal(t, "after the folder", g.read("opt/app/conf"), "folder")
		g.send(entry)
		check.Equal(t, "after the entry", g.read("opt/app/conf"), "entry")
	}
}
