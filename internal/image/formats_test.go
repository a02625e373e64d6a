package image

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover-vm/drover/internal/session"
	"github.com/drover-vm/drover/test/check"
	"github.com/drover-vm/drover/test/formats"
)

func TestACacheOfVersion2IsRead(t *testing.T) {
	const source, etag = "https://images.invalid/disk.raw", `"one"`
	env := session.Env{"DROVER_CACHE": formats.Copy(t, "v2/cache")}
	e := check.Must(newFetcher(env, nil).lock(t.Context(), source))(t)
	defer e.unlock()
	stored, complete := e.readManifest()
	check.Equal(t, "the image is complete", complete, true)
	check.Equal(t, "its manifest", stored, manifest{Name: "DISK.raw", Bytes: 1024, Version: etag, Edition: urlEdition(source, etag, 1024)})

	value := check.Must(Remember(env, "a key", func() (string, error) { return "", errors.New("the memo was not found") }))(t)
	check.Equal(t, "a remembered value", value, "a value")
	hash, _ := openMemo(env, "file /images/disk.raw").read("a state")
	check.Equal(t, "a remembered checksum", hash, sum(formats.Read(t, "v2/cache/images/"+filepath.Base(e.dir)+"/DISK.raw")))
}

// Records and the entries of a hypervisor's cache hold editions. With another form, every image would seem to be new.
func TestEditionsStayTheSame(t *testing.T) {
	formats.Unchanged(t, "v2/editions.json", map[string]string{
		"date":   urlEdition("https://me:pw@images.invalid/disk.raw?build=1", "Fri, 02 Jan 2026 03:04:05 GMT", 1024),
		"sha256": checksum(strings.Repeat("a", 64)).edition(),
		"sha512": checksum(strings.Repeat("b", 128)).edition(),
	})
}
