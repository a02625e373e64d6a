package engine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/drover-vm/drover/internal/clock"
	"github.com/drover-vm/drover/internal/fault"
)

// start launches the engine and waits until it is ready. It does nothing if another command starts the engine first.
func (e embedded) start(ctx context.Context) error {
	lock := e.dir.StartLock()
	if _, err := lock.TryLockContext(ctx, pollInterval); err != nil {
		return fmt.Errorf("wait for another command to start the engine: %w", err)
	}
	defer lock.Close()
	if err := e.checkRunning(); !errors.Is(err, ErrNotRunning) {
		return err
	}
	if e.onStart != nil {
		e.onStart()
	}
	if err := errors.Join(e.dir.Unpublish(), e.dir.TrimLog()); err != nil {
		return err
	}
	logStart := e.dir.LogSize()
	cmd, err := e.launch()
	if err != nil {
		return fault.Permanent("start the engine: %w", err)
	}
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // cmd.ProcessState has the exit status
		close(exited)
	}()

	for {
		if _, err := e.dir.Endpoint(); err == nil {
			return nil
		}
		select {
		case <-exited:
			if e.checkRunning() == nil {
				return nil // another engine got the lock first: one that was started by hand, or by a command that was then killed
			}
			if err := e.home.CheckWritable(); err != nil {
				return err
			}
			return fault.Permanent("the engine did not start (%s). The end of %s:\n%s", cmd.ProcessState, e.dir.Log(), e.dir.LogTail(logStart))
		default:
		}
		if err := clock.Sleep(ctx, pollInterval); err != nil {
			return fmt.Errorf("wait for the engine to start: %w. The end of %s:\n%s", err, e.dir.Log(), e.dir.LogTail(logStart))
		}
	}
}

func (e embedded) executable() (string, error) {
	if e.program == "" {
		return os.Executable()
	}
	path, err := exec.LookPath(e.program)
	if err != nil {
		return "", err
	}
	return filepath.Abs(path)
}

// launch starts the engine's process. The engine does not inherit this command's folder, terminal or open files. Of the
// environment, it gets only engineEnv.
func (e embedded) launch() (*exec.Cmd, error) {
	program, err := e.executable()
	if err != nil {
		return nil, err
	}
	logFile, err := e.dir.OpenLog()
	if err != nil {
		return nil, err
	}
	defer logFile.Close()

	cmd := exec.Command(program, "engine", "serve")
	cmd.Dir = "/"
	cmd.Stdout, cmd.Stderr = logFile, logFile
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Env = e.home.engineEnv()
	closeDescriptorsOnExec()
	return cmd, cmd.Start()
}

// engineEnv returns DROVER_HOME, and this process's DROVER_ENGINE_* variables.
func (h Home) engineEnv() []string {
	env := []string{"DROVER_HOME=" + string(h)}
	for _, variable := range slices.Sorted(slices.Values(os.Environ())) {
		if strings.HasPrefix(variable, "DROVER_ENGINE_") {
			env = append(env, variable)
		}
	}
	return env
}

// closeDescriptorsOnExec stops the engine from inheriting the file descriptors that this command inherited. Otherwise a pipe or
// a flock(1) lock of the calling script would stay open for as long as the engine runs.
func closeDescriptorsOnExec() {
	// On macOS, os.ReadDir stops at a descriptor that cannot be examined.
	dir, _ := os.Open("/dev/fd")
	defer dir.Close()
	names, _ := dir.Readdirnames(-1)
	for _, name := range names {
		if fd, err := strconv.Atoi(name); err == nil && fd > syscall.Stderr {
			syscall.CloseOnExec(fd)
		}
	}
}
