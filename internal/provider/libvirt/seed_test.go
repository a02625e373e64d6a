package libvirt

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/test/check"
)

func TestOtherToolsReadTheSeed(t *testing.T) {
	files := []provider.File{
		{Name: "meta-data", Content: []byte("instance-id: 1\n")},
		{Name: "network-config"},
		{Name: "user-data", Content: []byte(strings.Repeat("\x00\xffé\r\n", 50_001))},
	}
	path, staging := filepath.Join(t.TempDir(), "seed.iso"), t.TempDir()
	t.Setenv("TMPDIR", staging)
	image, err := noCloudISO(files)
	if err != nil {
		t.Fatal(err)
	}
	if left, err := os.ReadDir(staging); err != nil || len(left) > 0 {
		t.Errorf("the files, which hold secrets, stay in %v (%v)", left, err)
	}
	if err := os.WriteFile(path, image, 0o600); err != nil {
		t.Fatal(err)
	}
	run := func(name string, args ...string) string {
		out, err := exec.Command(name, args...).Output()
		if err != nil {
			t.Fatalf("%s %q: %v", name, args, err)
		}
		return string(out)
	}
	check.Equal(t, "label and type", run("/sbin/blkid", "--probe", "-o", "value", "-s", "LABEL", "-s", "TYPE", path), "cidata\niso9660\n")
	// ";1" is the version that ISO 9660 gives every file. Linux hides it.
	check.Equal(t, "names", run("isoinfo", "-f", "-i", path), "/meta-data;1\n/network-config;1\n/user-data;1\n")
	for _, f := range files {
		if run("isoinfo", "-i", path, "-x", "/"+f.Name+";1") != string(f.Content) {
			t.Errorf("%s came back changed", f.Name)
		}
	}
}
