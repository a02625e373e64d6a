//go:build lab && slow

package e2e

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/drover-vm/drover/internal/clock"
	"github.com/drover-vm/drover/test/check"
)

// starve lets a process run for only one second in six, until feed is called.
func starve(t *testing.T, pid int) (feed func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var pauser sync.WaitGroup
	pauser.Go(func() {
		for clock.Sleep(ctx, time.Second) == nil {
			_ = syscall.Kill(pid, syscall.SIGSTOP)
			_ = clock.Sleep(ctx, 5*time.Second)
			_ = syscall.Kill(pid, syscall.SIGCONT)
		}
	})
	feed = func() {
		cancel()
		pauser.Wait()
	}
	t.Cleanup(feed)
	return feed
}

// slowDownload is an `up` whose image takes so long to download that the step cannot finish between two pauses.
type slowDownload struct {
	*user
	up       *process
	requests atomic.Int32
}

func startSlowDownload(t *testing.T, takes time.Duration) *slowDownload {
	d := &slowDownload{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		d.requests.Add(1)
		for left := takes; left > 0 && clock.Sleep(r.Context(), time.Second) == nil; left -= time.Second {
			_, _ = w.Write(make([]byte, 64<<10))
		}
	}))
	t.Cleanup(server.Close)
	d.user = newUser(t, "name: starved\ngroups:\n  box: {image: "+server.URL+"/disk.raw, memory: 64MiB, wait: started}\n")
	d.up = d.start("up")
	d.awaitRequest(1)
	return d
}

func (d *slowDownload) awaitRequest(n int32) {
	d.t.Helper()
	eventually(d.t, 2*time.Minute, "another download starts", func() bool { return d.requests.Load() >= n })
}

func TestSlowAStarvedEngine(t *testing.T) {
	t.Run("finishes its steps", func(t *testing.T) {
		d := startSlowDownload(t, 45*time.Second)
		feed := starve(t, d.engine().PID)
		eventually(t, 4*time.Minute, "the run ends", func() bool { return !d.up.running() || d.requests.Load() > 2 })
		feed()
		if shown := d.up.stderr.String(); d.requests.Load() > 2 || strings.Contains(shown, "try 3") || strings.Contains(shown, "failed") {
			t.Fatalf("a step was cut off more than once:\n%s", shown)
		}
		t.Log(d.up.wait().expect(0, "try 2, last error: its worker stopped answering", "Stack starved is ready"))
		recordHistories(d.user, "starved", "starved")
	})

	t.Run("is cancelled, and unlocks the stack", func(t *testing.T) {
		before := objects(t)
		d := startSlowDownload(t, time.Hour)
		starve(t, d.engine().PID)
		d.awaitRequest(2)
		check.NoError(t, d.up.cmd.Process.Signal(syscall.SIGINT))
		d.up.wait().expect(130, "Cancelled")
		wantObjects(t, before)
	})

	t.Run("recovers from each later kill as quickly as from the first", func(t *testing.T) {
		d := startSlowDownload(t, time.Hour)
		var delays []time.Duration
		for range 3 {
			next, killed := d.requests.Load()+1, time.Now()
			killEngine(d.user)
			d.awaitRequest(next)
			delays = append(delays, time.Since(killed))
		}
		wantRecovery(t, 2*embeddedRecovery, delays) // these include the engine's own start
		d.must("cancel")
	})
}
