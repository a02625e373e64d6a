package activities_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider/memory"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/test/check"
	"github.com/drover-vm/drover/test/harness"
	"github.com/drover-vm/drover/workflows"
)

// watchedUploads calls a function before each upload.
type watchedUploads struct {
	*memory.Provider
	before func()
}

func (w watchedUploads) Upload(ctx context.Context, v record.Volume, content io.Reader, size int64) error {
	w.before()
	return w.Provider.Upload(ctx, v, content, size)
}

func TestAFileThatIsRebuiltDuringItsUploadIsUploadedAgain(t *testing.T) {
	s, uploads := newFixture(t), 0
	path, rebuilt := filepath.Join(s.Dir, "disk.raw"), bytes.Repeat([]byte{1}, 1<<20)
	host := watchedUploads{s.host, func() {
		if uploads++; uploads == 1 {
			check.Equal(t, "rebuilding the file", os.WriteFile(path, rebuilt, 0o600), nil)
		}
	}}
	engine := harness.New(t, withDriver(s.host, host))
	if _, err := engine.Run(workflows.UpName, engine.Compile(trio, "groups.web.image="+path)); err != nil {
		t.Fatal(err)
	}
	check.Equal(t, "uploads", uploads, 2)
	check.Equal(t, "the recorded content", s.record().Bases[0].Edition, fmt.Sprintf("sha256:%x", sha256.Sum256(rebuilt)))
}

// crashingPool loses its connection in each upload, and is full from the first one on.
type crashingPool struct {
	*memory.Provider
	uploads int
}

func (p *crashingPool) Upload(context.Context, record.Volume, io.Reader, int64) error {
	p.uploads++
	return io.ErrUnexpectedEOF
}

func (p *crashingPool) CheckSpace(context.Context, string, int64) error {
	if p.uploads > 0 {
		return fault.Permanent("the pool is too full")
	}
	return nil
}

func TestAnUploadIsNotRetriedIntoAFullPool(t *testing.T) {
	s := newFixture(t)
	host, path := &crashingPool{Provider: s.host}, filepath.Join(s.Dir, "disk.raw")
	engine := harness.New(t, withDriver(s.host, host))
	if _, err := engine.Run(workflows.UpName, engine.Compile(trio, "groups.web.image="+path)); !strings.Contains(fmt.Sprint(err), "too full") {
		t.Errorf("got %v", err)
	}
	check.Equal(t, "uploads", host.uploads, 1)
}
