//go:build lab

package libvirt

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"testing/iotest"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/test/check"
	pt "github.com/drover-vm/drover/test/providertest"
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

func TestAnUploadKeepsItsContentAndLeavesHolesForItsZeros(t *testing.T) {
	const block = provider.HoleBlock
	l, volume := openLab(t), record.Volume{Pool: pt.Pool, Name: "image"}
	defer func() { l.Must(l.RemoveVolume(t.Context(), volume)) }()
	// Each layout has the lengths of its runs: data, zeros, data, and so on.
	for _, layout := range [][]int{
		{0, 1}, {0, 3 * block}, {1}, {2, maxHole + 5*block}, {0, block, 1}, {block, block, block, block + 7},
		{5<<20 + 1, 2*block - 2, 1, 9 << 20, 3}, slices.Repeat([]int{block}, 301),
	} {
		var content []byte
		for i, length := range layout {
			run := make([]byte, length)
			for j := 0; j < length && i%2 == 0; j++ {
				run[j] = byte(1 + (i+j)%251)
			}
			content = append(content, run...)
		}
		l.Must(l.Upload(t.Context(), volume, iotest.HalfReader(bytes.NewReader(content)), int64(len(content))))
		if !bytes.Equal(l.read(poolDir, volume.Name), content) {
			t.Errorf("%v: the volume differs from the image", layout)
		}
		var stat syscall.Stat_t
		l.Must(syscall.Stat(filepath.Join(poolDir, volume.Name), &stat))
		if data := check.Must(provider.DataSize(bytes.NewReader(content)))(t); stat.Blocks*512 > data+block {
			t.Errorf("%v: the volume takes %d bytes, for %d of data", layout, stat.Blocks*512, data)
		}
	}
}
