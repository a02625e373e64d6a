package image

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"context"
	"errors"
	"io"
	"os"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"

	"github.com/drover-vm/drover/internal/fault"
)

// compression is a compression format. It is detected by its magic bytes, because file names can be wrong.
type compression struct {
	name, magic string
	open        func(io.Reader) (io.Reader, error)
}

var compressions = []compression{
	{"gzip", "\x1f\x8b\x08", func(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) }},
	{"xz", "\xfd7zXZ\x00", func(r io.Reader) (io.Reader, error) { return xz.NewReader(r) }},
	{"bzip2", "BZh", func(r io.Reader) (io.Reader, error) { return bzip2.NewReader(r), nil }},
	{"zstd", "\x28\xb5\x2f\xfd", openZstd},
	{"zstd", "\x50\x2a\x4d\x18", openZstd}, // pzstd starts with a skippable frame.
}

// openZstd decodes on the caller's goroutine, so the reader does not need to be closed. It allows the large window of `zstd
// --long=31`.
func openZstd(r io.Reader) (io.Reader, error) {
	return zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(1<<31))
}

func compressionOf(head []byte) *compression {
	for i := range compressions {
		if bytes.HasPrefix(head, []byte(compressions[i].magic)) {
			return &compressions[i]
		}
	}
	return nil
}

// unpack decompresses a file, leaving holes for its runs of zeros.
func (f *fetcher) unpack(ctx context.Context, from, to string) (err error) {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return err
	}
	counted := f.progressReader(ctx, source, Progress{Doing: "unpacking", Total: info.Size()})
	packed := bufio.NewReaderSize(counted, 64<<10)
	head, _ := packed.Peek(headSize) // A shorter file fails below.
	p := compressionOf(head)
	if p == nil {
		return errChanged
	}
	damaged := func(err error) error {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		return fault.Permanent("its %s data is damaged or truncated: %w", p.name, err).Try("get a fresh copy of the file")
	}
	plain, err := p.open(packed)
	if err != nil {
		return damaged(err)
	}

	target, err := os.OpenFile(to, os.O_CREATE|os.O_WRONLY|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer func() {
		if err = errors.Join(err, target.Close()); err != nil {
			os.Remove(to)
		}
	}()
	sparse := &sparseFile{file: target, stopped: ctx.Err}
	blocks := bufio.NewWriterSize(sparse, len(zeros))
	if _, err := blocks.ReadFrom(plain); err != nil {
		if sparse.err != nil {
			return sparse.err
		}
		return damaged(err)
	}
	return errors.Join(blocks.Flush(), target.Truncate(sparse.size))
}

var zeros [64 << 10]byte

// sparseFile writes a file, and skips blocks that hold only zeros. It also checks for cancellation, because one read of compressed
// data can expand to gigabytes of zeros.
type sparseFile struct {
	file    *os.File
	stopped func() error
	size    int64
	err     error
}

func (s *sparseFile) Write(block []byte) (int, error) {
	if s.err = s.stopped(); s.err == nil && !bytes.HasPrefix(zeros[:], block) {
		_, s.err = s.file.WriteAt(block, s.size)
	}
	if s.err != nil {
		return 0, s.err
	}
	s.size += int64(len(block))
	return len(block), nil
}
