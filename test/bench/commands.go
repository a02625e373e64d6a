//go:build lab

package main

import (
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

// check ends the benchmark on an error, because a tool that failed has no time to report. The lab removes anything that is left.
func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// folder is where one of the measured tools keeps its files and runs its commands.
type folder struct {
	path string
	env  []string
}

func newFolder() *folder { return &folder{path: must(os.MkdirTemp(os.Getenv("LAB_DIR"), "bench"))} }

func (f *folder) file(name string) string { return filepath.Join(f.path, name) }

func (f *folder) write(name string, content []byte) {
	check(os.MkdirAll(filepath.Dir(f.file(name)), 0o700))
	check(os.WriteFile(f.file(name), content, 0o600))
}

func (f *folder) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = f.path, append(os.Environ(), f.env...)
	return cmd
}

func (f *folder) run(program string, args ...string) {
	cmd := f.command(program, args...)
	if output, err := cmd.CombinedOutput(); err != nil {
		log.Panicf("%s: %v\n%s", cmd, err, output)
	}
}

// keyPair writes the files key and key.pub, and returns what they hold.
func (f *folder) keyPair() (private, public string) {
	f.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "key")
	return string(must(os.ReadFile(f.file("key")))), string(must(os.ReadFile(f.file("key.pub"))))
}

func timed(work func()) float64 {
	began := time.Now()
	work()
	return time.Since(began).Seconds()
}
