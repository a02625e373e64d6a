package image

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/drover-vm/drover/internal/session"
	"github.com/drover-vm/drover/test/check"
)

// TestMain fetches an image instead of running the tests if DROVER_TEST_FETCH is set. Tests use this to fetch in a second process.
func TestMain(m *testing.M) {
	location := os.Getenv("DROVER_TEST_FETCH")
	if location == "" {
		os.Exit(m.Run())
	}
	announce := func(p Progress) { fmt.Println(p.Doing) }
	if _, err := Fetch(context.Background(), session.Current(), Source{Location: location}, announce); err != nil {
		log.Fatal(err)
	}
}

func fetchInSubprocess(t *testing.T, env session.Env, source Source) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env, cmd.Stderr = append(env.List(), "DROVER_TEST_FETCH="+source.Location), t.Output()
	return cmd
}

func TestCallersShareOneDownload(t *testing.T) {
	env := newEnv(t)
	s := newServer(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			time.Sleep(500 * time.Millisecond)
		}
		withETag(disk(1))(w, r)
	})
	var group errgroup.Group
	files := make([]File, 5)
	for i := range files {
		group.Go(fetchInSubprocess(t, env, s.source()).Run)
		group.Go(func() (err error) {
			files[i], err = Fetch(t.Context(), env, s.source(), nil)
			return err
		})
	}
	err := group.Wait()
	for _, file := range files {
		checkContent(t, file, err, disk(1))
	}
	s.wantGets(t, "")
}

func TestWaiterCanCancelOrResumeAKilledDownload(t *testing.T) {
	env, s := newEnv(t), newServer(t, interrupted(withETag(disk(1)), true))
	holder := fetchInSubprocess(t, env, s.source())
	output, err := holder.StdoutPipe()
	check.NoError(t, err)
	check.NoError(t, holder.Start())
	_, err = output.Read(make([]byte, 1))
	check.NoError(t, err)

	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	_, err = Fetch(ctx, env, s.source(), func(p Progress) {
		if p.Doing == "waiting for another download" && p.Done == cutAt {
			cancel()
		}
	})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("the waiter got %v", err)
	}

	s.set(withETag(disk(1)))
	file, err := Fetch(t.Context(), env, s.source(), func(Progress) { _ = holder.Process.Kill() })
	checkContent(t, file, err, disk(1))
	s.wantGets(t, "", resumeRange)
	_ = holder.Wait()
}

func TestKillAtAnyMoment(t *testing.T) {
	content := bytes.Repeat(disk(1), 20)
	s := newServer(t, withETag(pipe(t, content, "gzip -1")))
	// run starts a fetch in another process, and kills it once limit has passed since its first progress report.
	run := func(env session.Env, limit time.Duration) (time.Duration, error) {
		cmd := fetchInSubprocess(t, env, s.source())
		output, err := cmd.StdoutPipe()
		check.NoError(t, err)
		check.NoError(t, cmd.Start())
		_, err = output.Read(make([]byte, 1))
		check.NoError(t, err)
		start := time.Now()
		defer time.AfterFunc(limit, func() { _ = cmd.Process.Kill() }).Stop()
		err = cmd.Wait()
		return time.Since(start), err
	}
	whole, err := run(newEnv(t), time.Minute)
	check.NoError(t, err)

	random, killed := rand.New(rand.NewPCG(1, 2)), 0
	for range 25 {
		env := newEnv(t)
		if _, err := run(env, time.Duration(random.Float64()*random.Float64()*2*float64(whole))); err != nil {
			killed++
		}
		mustFetch(t, env, s.source(), content)
		check.NoError(t, os.RemoveAll(env["DROVER_CACHE"]))
	}
	if killed == 0 {
		t.Error("no fetch was killed")
	}
}

func TestURLFollowsItsServerAndWorksOffline(t *testing.T) {
	env, s := newEnv(t), newServer(t, withETag(disk(1)))
	mustFetch(t, env, s.source(), disk(1))
	mustFetch(t, env, s.source(), disk(1))
	s.wantGets(t, "")

	s.set(withETag(disk(2)))
	file := mustFetch(t, env, s.source(), disk(2))
	check.NoError(t, os.Truncate(file.Path, 5000))
	mustFetch(t, env, s.source(), disk(2))
	s.wantGets(t, "", "")
	if files := largeFiles(t, env); len(files) != 1 {
		t.Errorf("the cache holds %v", files)
	}

	s.Close()
	mustFetch(t, env, s.source(), disk(2))
	check.Transient(t, fetchError(t, newEnv(t), s.source()), "connection refused")
}

func TestSumFindsTheImageUnderAnyURL(t *testing.T) {
	env, s := newEnv(t), newServer(t, withETag(disk(1)))
	mustFetch(t, env, Source{s.source().Location + "?signature=1", sum(disk(1))}, disk(1))
	s.set(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("asked for %s", r.URL) })
	mustFetch(t, env, Source{s.source().Location + "?signature=2", sum(disk(1))}, disk(1))
}
