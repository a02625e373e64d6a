package guest

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/drover-vm/drover/test/check"
)

// service is a fake service in a folder. Its file `served` holds the configuration that it loaded last.
type service struct{ dir string }

const (
	validate = "! grep -q invalid config.new"
	reload   = "! grep -q unloadable config && cp config served"
)

func (s service) sh(script string, args ...string) int {
	cmd := exec.Command("sh", append([]string{"-c", script, "sh"}, args...)...)
	cmd.Dir = s.dir
	_ = cmd.Run()
	return cmd.ProcessState.ExitCode()
}

func (s service) install(content, reload string) int {
	s.sh(`mkdir upload; printf %s "$1" >upload/config`, content)
	return s.sh(installScript, "config", "previous", "upload/config", "640", validate, reload)
}

func (s service) current(content string) bool {
	return s.sh(currentScript, "config", "previous", fmt.Sprintf("%x", sha256.Sum256([]byte(content))), "true") == 0
}

func (s service) want(t *testing.T, content string) {
	t.Helper()
	served, files := string(check.Must(os.ReadFile(filepath.Join(s.dir, "served")))(t)), check.Must(os.ReadDir(s.dir))(t)
	if served != content || !s.current(content) || len(files) != 2 {
		t.Errorf("it serves %q beside %v, want %q", served, files, content)
	}
}

func TestABadConfigurationKeepsTheOldOne(t *testing.T) {
	s := service{t.TempDir()}
	for _, push := range []struct {
		content string
		status  int
		serves  string
	}{{"first", 0, "first"}, {"invalid", 65, "first"}, {"unloadable", 69, "first"}, {"second", 0, "second"}} {
		if status := s.install(push.content, reload); status != push.status {
			t.Errorf("%s: got status %d, want %d", push.content, status, push.status)
		}
		s.want(t, push.serves)
	}
}

func TestAnInterruptedPushDoesNotCountAsDone(t *testing.T) {
	s := service{t.TempDir()}
	s.install("first", reload)
	s.install("second", "kill -KILL $PPID")
	if s.current("second") {
		t.Fatal("a configuration that was never loaded counts as current")
	}
	s.install("unloadable", reload)
	s.want(t, "first")
}

func TestAPushWaitsForOneThatStillRuns(t *testing.T) {
	s := service{t.TempDir()}
	first := make(chan int)
	go func() {
		first <- s.install("first", "touch begun; until [ -e again/config ]; do sleep 0.01; done; sleep 0.5; "+reload+"; rm begun")
	}()
	s.sh("until [ -e begun ]; do sleep 0.01; done; mkdir again; printf second >again/config")
	second := s.sh(installScript, "config", "previous", "again/config", "640", "[ ! -e begun ]", reload)
	if first := <-first; first != 0 || second != 0 {
		t.Errorf("the pushes exited with %d and %d", first, second)
	}
	s.want(t, "second")
}
