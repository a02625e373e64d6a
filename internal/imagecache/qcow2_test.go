package imagecache

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/drover-vm/drover/test/check"
)

func qemuImg(t *testing.T, args ...string) {
	t.Helper()
	if out, err := exec.Command("qemu-img", args...).CombinedOutput(); err != nil {
		t.Fatalf("qemu-img %q: %v\n%s", args, err, out)
	}
}

func newFile(t *testing.T) *os.File {
	file := check.Must(os.Create(filepath.Join(t.TempDir(), "disk")))(t)
	t.Cleanup(func() { file.Close() })
	return file
}

func TestQEMUReadsAConvertedDisk(t *testing.T) {
	const table = tableEntries * clusterSize
	for name, c := range map[string]struct {
		size int64
		data []int64
	}{
		"only zeros":               {3 * clusterSize, nil},
		"less than a sector":       {100, []int64{7}},
		"a part of a cluster":      {clusterSize + sectorSize, []int64{0, clusterSize - 2, clusterSize + 500}},
		"exactly one table":        {table, []int64{table - 4}},
		"an empty table among two": {2*table + clusterSize, []int64{5, 2*table + 9}},
	} {
		t.Run(name, func(t *testing.T) {
			raw, converted := newFile(t), newFile(t)
			check.NoError(t, raw.Truncate(c.size))
			for i, offset := range c.data {
				check.Must(raw.WriteAt([]byte{1, 2, 3, byte(i + 1)}, offset))(t)
			}
			check.NoError(t, rawToQcow2(converted, iotest.HalfReader(raw)))
			qemuImg(t, "check", "-f", "qcow2", converted.Name())
			qemuImg(t, "compare", "-f", "raw", "-F", "qcow2", raw.Name(), converted.Name())
			var header qcow2Header
			check.NoError(t, binary.Read(converted, binary.BigEndian, &header))
			check.Equal(t, "the disk's size", int64(header.Size), (c.size+511)/512*512)
			if size := check.Must(converted.Stat())(t).Size(); size > 10*clusterSize {
				t.Errorf("the file has %d bytes, so it stores zeros", size)
			}
		})
	}
}

// holeWriter does not write the clusters of data, so that a large file takes no space.
type holeWriter struct{ *os.File }

func (w holeWriter) WriteAt(data []byte, offset int64) (int, error) {
	if data[0] == 'x' {
		return len(data), nil
	}
	return w.File.WriteAt(data, offset)
}

type endlessData struct{}

func (endlessData) Read(buffer []byte) (int, error) {
	buffer[0] = 'x'
	return len(buffer), nil
}

func TestReferenceCountsSpillIntoASecondBlock(t *testing.T) {
	// The header, four L2 tables, the L1 table, one block and its table make 8 more clusters.
	for _, clusters := range []int64{blockEntries - 8, blockEntries - 7} {
		converted := newFile(t)
		check.NoError(t, rawToQcow2(holeWriter{converted}, io.LimitReader(endlessData{}, clusters*clusterSize)))
		qemuImg(t, "check", "-f", "qcow2", converted.Name())
	}
}

func TestADownloadThatBreaksOffIsNotAShortDisk(t *testing.T) {
	broken := io.MultiReader(strings.NewReader("data"), iotest.ErrReader(io.ErrUnexpectedEOF))
	check.Equal(t, "it fails", errors.Is(rawToQcow2(newFile(t), broken), io.ErrUnexpectedEOF), true)
}

func TestOnlyAFlatQcow2IsCopied(t *testing.T) {
	flat, overlay := newFile(t), newFile(t)
	qemuImg(t, "create", "-f", "qcow2", flat.Name(), "1M")
	qemuImg(t, "create", "-f", "qcow2", "-b", flat.Name(), "-F", "qcow2", overlay.Name())
	copied := newFile(t)
	check.NoError(t, copyQcow2(copied, flat))
	check.Equal(t, "the copy is equal", bytes.Equal(check.Must(os.ReadFile(copied.Name()))(t), check.Must(os.ReadFile(flat.Name()))(t)), true)
	for name, file := range map[string]io.Reader{"an overlay": overlay, "a raw disk": bytes.NewReader(make([]byte, sectorSize))} {
		if copyQcow2(newFile(t), file) == nil {
			t.Error(name + " was copied")
		}
	}
}
