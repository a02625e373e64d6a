//go:build lab

package e2e

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/drover-vm/drover/test/check"
)

// rawImage is a disk of 1 MiB in which every byte is fill.
func rawImage(fill byte) []byte { return bytes.Repeat([]byte{fill}, 1<<20) }

// wantContent checks that a root disk is built on the rawImage with this fill.
func wantContent(t *testing.T, volume string, fill byte) {
	t.Helper()
	tool(t, "qemu-io", "-r", "-U", "-c", "read -P "+strconv.Itoa(int(fill))+" 512k 4k", "/var/lib/libvirt/images/"+volume)
}

func bases(t *testing.T) int {
	t.Helper()
	return strings.Count(strings.Join(objects(t), "\n"), "images/art-base-")
}

const twoFromOneImage = `
name: art
groups:
  m: {count: 2, image: IMAGE, guest: none, memory: 64MiB}
`

func TestARebuiltLocalImageMakesItsMachinesStale(t *testing.T) {
	before := objects(t)
	u := newUser(t, strings.Replace(twoFromOneImage, "IMAGE", "./base.raw", 1))
	build := func(fill byte) {
		check.NoError(t, os.WriteFile(filepath.Join(u.dir, "base.raw"), rawImage(fill), 0o644))
	}
	stale := func() int { return len(jsonOf[struct{ Stale []struct{ Machine string } }](u, "plan").Stale) }
	build(1)
	u.must("up")
	build(1)
	check.Equal(t, "stale machines, after the same content was written again", stale(), 0)

	build(2)
	u.run("up").expect(0, "Nothing to apply", "art-m-0 is stale: image changed")
	u.must("replace", "m-0", "--yes")
	wantContent(t, "art-m-volume-0", 2)
	wantContent(t, "art-m-volume-1", 1)
	check.Equal(t, "stale machines", stale(), 1)
	check.Equal(t, "copies in the pool", bases(t), 2)

	u.run("up", "--set", "groups.m.on_change=replace", "--yes").expect(0, "image changed")
	wantContent(t, "art-m-volume-1", 2)
	check.Equal(t, "copies in the pool", bases(t), 1)

	// The file is needed only until it is in the pool.
	check.NoError(t, os.Remove(filepath.Join(u.dir, "base.raw")))
	u.must("up", "--set", "groups.m.count=3")
	wantContent(t, "art-m-volume-2", 2)
	u.must("down", "--yes")
	wantObjects(t, before)
}

func TestOnlyNewMachinesGetANewerImageFromAURL(t *testing.T) {
	before := objects(t)
	var edition, requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		if edition.Load() == 0 {
			w.WriteHeader(http.StatusNotFound)
			return
		}
		w.Header().Set("ETag", strconv.Quote(strconv.Itoa(int(edition.Load()))))
		_, _ = w.Write(rawImage(byte(edition.Load())))
	}))
	defer server.Close()
	u := newUser(t, strings.Replace(twoFromOneImage, "IMAGE", server.URL+"/base.raw, on_change: replace", 1))
	edition.Store(1)
	u.must("up")
	u.must("replace", "m-1", "--yes")
	check.Equal(t, "copies in the pool, while the image is the same", bases(t), 1)

	edition.Store(2)
	requests.Store(0)
	u.run("up").expect(0, "No changes.")
	check.Equal(t, "requests, with no machine to make", requests.Load(), 0)
	u.must("up", "--set", "groups.m.count=3")
	wantContent(t, "art-m-volume-0", 1)
	wantContent(t, "art-m-volume-2", 2)

	edition.Store(0)
	u.run("up", "--set", "groups.m.count=4").expect(1, "404")
	server.Close()
	u.run("up", "--set", "groups.m.count=4").expect(0, "is unreachable, so new machines get the copy in the pool")
	wantContent(t, "art-m-volume-3", 2)
	u.must("down", "--yes")
	u.run("up").expect(0, "It uses the copy that it downloaded earlier")
	u.must("down", "--yes")
	wantObjects(t, before)
}
