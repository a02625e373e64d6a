package providertest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/drover-vm/drover/internal/shell"
	"github.com/drover-vm/drover/test/check"
)

// HoldCopies makes each `qemu-img convert` in the lab wait, as the copy of a large volume would, until release is called.
// begun reports whether one has started.
func HoldCopies(t testing.TB) (begun func() bool, release func()) {
	t.Helper()
	if os.Getenv("LAB_DIR") == "" {
		t.Fatal("this replaces qemu-img, so it runs only in the lab")
	}
	dir, program := check.Must(os.MkdirTemp(os.Getenv("LAB_DIR"), "copies"))(t), check.Must(exec.LookPath("qemu-img"))(t)
	script := fmt.Sprintf(`#!/bin/sh
dir=%s
[ "$1" != convert ] || until [ -e "$dir/released" ]; do touch "$dir/begun"; sleep 0.1; done
exec "$dir/qemu-img" "$@"
`, shell.Quote(dir))
	check.NoError(t, os.WriteFile(filepath.Join(dir, "qemu-img"), check.Must(os.ReadFile(program))(t), 0o755))
	check.NoError(t, os.WriteFile(filepath.Join(dir, "script"), []byte(script), 0o755))
	check.NoError(t, exec.Command("mount", "--bind", filepath.Join(dir, "script"), program).Run())
	begun = func() bool {
		_, err := os.Stat(filepath.Join(dir, "begun"))
		return err == nil
	}
	release = func() { _ = os.WriteFile(filepath.Join(dir, "released"), nil, 0o644) }
	t.Cleanup(func() {
		release()
		check.NoError(t, exec.Command("umount", "--lazy", program).Run())
	})
	return begun, release
}
