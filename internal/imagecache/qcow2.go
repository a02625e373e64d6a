package imagecache

// This file writes qcow2 files, as docs/interop/qcow2 in QEMU's source describes them.

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/lima-vm/go-qcow2reader/image/qcow2"
)

const (
	clusterBits = 16
	clusterSize = 1 << clusterBits
	sectorSize  = 512
	// tableEntries is how many offsets fit in a cluster, and blockEntries is how many reference counts do.
	tableEntries, blockEntries = clusterSize / 8, clusterSize / 2
	// usedOnce is the flag for an offset whose cluster has a reference count of 1.
	usedOnce = 1 << 63
)

// qcow2Header is the header of version 3.
type qcow2Header struct {
	qcow2.HeaderFieldsV2
	qcow2.HeaderFieldsV3
}

// copyQcow2 copies a qcow2 file. It refuses one that has a backing file.
func copyQcow2(to io.WriterAt, from io.Reader) error {
	var header qcow2Header
	var start bytes.Buffer
	if err := binary.Read(io.TeeReader(from, &start), binary.BigEndian, &header); err != nil {
		return fmt.Errorf("read the image's header: %w", err)
	}
	if string(header.Magic[:]) != qcow2.Magic || header.BackingFileOffset != 0 {
		return errors.New("the image is not a qcow2 file, or needs a backing file")
	}
	_, err := io.Copy(io.NewOffsetWriter(to, 0), io.MultiReader(&start, from))
	return err
}

// rawToQcow2 converts a raw disk in one pass, and leaves out the clusters that have only zeros. The tables follow the data that they list.
func rawToQcow2(to io.WriterAt, raw io.Reader) error {
	w := &qcow2Writer{to: to, clusters: 1}
	l1, size, err := w.appendData(raw)
	if err != nil {
		return err
	}
	var header qcow2Header
	header.Magic, header.Version, header.HeaderLength = qcow2.MagicType([]byte(qcow2.Magic)), 3, uint32(binary.Size(header))
	header.ClusterBits, header.RefcountOrder = clusterBits, 4
	header.Size = uint64(divideUp(size, sectorSize) * sectorSize)
	header.L1TableOffset, header.L1Size = w.append(l1), uint32(len(l1))
	header.RefcountTableOffset, header.RefcountTableClusters = w.appendRefcounts()
	w.clusters = 0
	w.append(header)
	return w.err
}

// qcow2Writer appends clusters to a file. After an error, it writes nothing more.
type qcow2Writer struct {
	to io.WriterAt
	// clusters is the number of the next cluster.
	clusters int64
	buffer   []byte
	err      error
}

// append writes data, padded to whole clusters, and returns its offset.
func (w *qcow2Writer) append(data any) (offset uint64) {
	start := w.clusters * clusterSize
	if w.err == nil {
		w.buffer, w.err = binary.Append(w.buffer[:0], binary.BigEndian, data)
	}
	if w.err == nil {
		clusters := divideUp(int64(len(w.buffer)), clusterSize)
		w.buffer = append(w.buffer, make([]byte, clusters*clusterSize-int64(len(w.buffer)))...)
		_, w.err = w.to.WriteAt(w.buffer, start)
		w.clusters += clusters
	}
	return uint64(start)
}

// appendData writes the disk's clusters and their L2 tables. It returns the L1 table and the disk's size.
func (w *qcow2Writer) appendData(raw io.Reader) (l1 []uint64, size int64, err error) {
	var cluster bytes.Buffer
	zeros, l2 := make([]byte, clusterSize), make([]uint64, 0, tableEntries)
	for last := false; !last && w.err == nil; {
		cluster.Reset()
		n, err := cluster.ReadFrom(io.LimitReader(raw, clusterSize))
		if err != nil {
			return nil, 0, err
		}
		size, last = size+n, n < clusterSize
		if !bytes.Equal(cluster.Bytes(), zeros[:n]) {
			l2 = append(l2, w.append(cluster.Bytes())|usedOnce)
		} else if n > 0 {
			l2 = append(l2, 0)
		}
		if len(l2) == tableEntries || last && len(l2) > 0 {
			l1 = append(l1, 0)
			if slices.Max(l2) > 0 {
				l1[len(l1)-1] = w.append(l2) | usedOnce
			}
			l2 = l2[:0]
		}
	}
	return l1, size, w.err
}

// appendRefcounts ends the file with the blocks that count each cluster once, and their table. They count their own clusters too.
func (w *qcow2Writer) appendRefcounts() (tableOffset uint64, tableClusters uint32) {
	var blocks, total int64
	for blocks = 1; ; blocks++ {
		if total = w.clusters + blocks + divideUp(blocks, tableEntries); total <= blocks*blockEntries {
			break
		}
	}
	ones, table := slices.Repeat([]uint16{1}, blockEntries), make([]uint64, blocks)
	for i := range blocks {
		table[i] = w.append(ones[:min(blockEntries, total-i*blockEntries)])
	}
	return w.append(table), uint32(divideUp(blocks, tableEntries))
}

func divideUp(n, unit int64) int64 { return (n + unit - 1) / unit }
