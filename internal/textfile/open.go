package textfile

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"
	"time"
)

// writerWait is how long a named pipe may have no writer. A writer that was started in the background may need a moment.
const writerWait = time.Second

var errNoWriter = errors.New("it is a pipe, and no program writes to it")

// readUpTo reads at most size bytes of a file. It reads a pipe too, as in `-f <(command)`.
// Unlike os.ReadFile, it does not wait forever for a pipe's writer to appear.
func readUpTo(path string, size int64) ([]byte, error) {
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	// Now a read waits while the pipe has a writer, and returns nothing while it has none.
	err = syscall.SetNonblock(fd, false)
	file := os.NewFile(uintptr(fd), path)
	defer file.Close()
	info, statErr := file.Stat()
	if err := errors.Join(err, statErr); err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(writerWait); ; time.Sleep(writerWait / 50) {
		switch data, err := io.ReadAll(io.LimitReader(file, size)); {
		case err != nil:
			return nil, errors.Unwrap(err)
		case len(data) > 0 || info.Mode()&fs.ModeNamedPipe == 0:
			return data, nil
		case time.Now().After(deadline):
			return nil, errNoWriter
		}
	}
}
