package textfile

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/drover-vm/drover/test/check"
)

func namedPipe(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "pipe")
	check.NoError(t, syscall.Mkfifo(path, 0o600))
	return path
}

func TestAPipeWithNoWriterIsAnError(t *testing.T) {
	t.Parallel()
	_, err := ReadPEM(namedPipe(t))
	check.Equal(t, "the error says so", errors.Is(err, errNoWriter), true)
}

func TestAPipeIsReadFromASlowWriter(t *testing.T) {
	t.Parallel()
	path := namedPipe(t)
	go func() {
		if pipe, err := os.OpenFile(path, os.O_WRONLY, 0); err == nil {
			time.Sleep(writerWait + writerWait/4)
			_, _ = pipe.WriteString("late")
			pipe.Close()
		}
	}()
	check.Equal(t, "the text", string(check.Must(ReadBytes(path, 1))(t)), "late")
}
