//go:build lab

package libvirt

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/test/check"
)

func TestAnUploadThatFillsThePoolSaysSo(t *testing.T) {
	l, folder := openLab(t), filepath.Join(os.Getenv("LAB_DIR"), "cramped")
	l.Must(os.Mkdir(folder, 0o755))
	l.run("mount", "-t", "tmpfs", "-o", "size=4m", "small", folder)
	l.virsh("pool-create-as", "small", "dir", "--target", folder)
	defer l.run("umount", "--lazy", folder)
	defer l.virsh("pool-destroy", "small")

	volume, content := record.Volume{Pool: "small", Name: "image"}, bytes.Repeat([]byte{1}, 16<<20)
	check.Permanent(t, l.Upload(t.Context(), volume, bytes.NewReader(content), int64(len(content))), `storage pool "small" is full`)

	content = content[:1<<20]
	l.Must(l.Upload(t.Context(), volume, bytes.NewReader(content), int64(len(content))))
	sum, err := l.libvirt.SHA256(t.Context(), volume)
	l.Must(err)
	check.Equal(t, "the volume's checksum", sum, fmt.Sprintf("%x", sha256.Sum256(content)))
}
