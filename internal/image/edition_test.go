package image

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/drover-vm/drover/internal/session"
	"github.com/drover-vm/drover/test/check"
)

func mustIdentify(t *testing.T, env session.Env, source Source) string {
	t.Helper()
	edition, err := Identify(t.Context(), env, source, nil)
	check.NoError(t, err)
	if edition.ID == "" || edition.Warning != "" {
		t.Fatalf("got %+v, want an ID and no warning", edition)
	}
	return edition.ID
}

// rewrite changes a file as `cp -p` may: its inode and its modification time stay the same.
func rewrite(t *testing.T, path string, content []byte) {
	t.Helper()
	info, err := os.Stat(path)
	check.NoError(t, err)
	check.NoError(t, os.WriteFile(path, content, 0o600))
	check.NoError(t, os.Chtimes(path, info.ModTime(), info.ModTime()))
}

func TestLocalEditionIsTheUnpackedContent(t *testing.T) {
	for _, command := range []string{"cat", "gzip -n"} {
		env, path := newEnv(t), write(t, nil)
		for _, content := range [][]byte{disk(1), disk(2)} {
			packed := pipe(t, content, command)
			rewrite(t, path, packed)
			check.Equal(t, command+": the ID", mustIdentify(t, env, Source{Location: path}), "sha256:"+sum(content))
			check.Equal(t, command+": the edition", mustFetch(t, env, Source{Location: path}, content).Edition, "sha256:"+sum(content))
			pinned := Source{path, sum(packed)}
			check.Equal(t, command+": the pinned ID", mustIdentify(t, env, pinned), "sha256:"+sum(packed))
			check.Equal(t, command+": the pinned edition", mustFetch(t, env, pinned, content).Edition, "sha256:"+sum(packed))
		}
	}
	path := write(t, disk(1))
	check.Equal(t, "the ID with no usable cache", mustIdentify(t, session.Env{"DROVER_CACHE": path}, Source{Location: path}), "sha256:"+sum(disk(1)))
	if _, err := Identify(t.Context(), nil, Source{Location: path + "x"}, nil); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}
}

func TestUnchangedFileIsNotHashedAgain(t *testing.T) {
	t.Parallel()
	env, source := newEnv(t), Source{Location: write(t, disk(1))}
	hashes := func(content []byte) (read bool) {
		edition, err := Identify(t.Context(), env, source, func(Progress) { read = true })
		check.NoError(t, err)
		check.Equal(t, "the ID", edition.ID, "sha256:"+sum(content))
		return read
	}
	hashes(disk(1))
	time.Sleep(timestampResolution + 100*time.Millisecond)
	check.Equal(t, "hashing a file that was new last time", hashes(disk(1)), true)
	check.Equal(t, "hashing an unchanged file", hashes(disk(1)), false)
	rewrite(t, source.Location, disk(2))
	check.Equal(t, "hashing a file with only a new change time", hashes(disk(2)), true)
}

func TestFileThatChangesWhileItIsReadHasNoEdition(t *testing.T) {
	for command, stage := range map[string]string{"cat": "verifying", "gzip": "unpacking"} {
		env, source := newEnv(t), Source{Location: write(t, pipe(t, disk(1), command))}
		newer := append(disk(2), 0)
		_, err := Identify(t.Context(), env, source, func(p Progress) {
			if p.Doing == stage {
				rewrite(t, source.Location, pipe(t, newer, command))
			}
		})
		check.Transient(t, err, "changed while Drover was reading it")
		check.Equal(t, "the next ID", mustIdentify(t, env, source), "sha256:"+sum(newer))
	}
}

// refusingHead answers HEAD with a status, and passes on the other requests.
func refusingHead(code int, handler http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodHead {
			w.WriteHeader(code)
			return
		}
		handler(w, r)
	}
}

func TestURLEdition(t *testing.T) {
	const start = "bytes=0-511"
	sameDay := func(content []byte) http.HandlerFunc { return withDate(content, time.Unix(1e9, 0)) }
	for name, c := range map[string]struct {
		serve func([]byte) http.HandlerFunc
		gets  []string
	}{
		"ETag":            {withETag, nil},
		"date and length": {sameDay, nil},
		"403 for HEAD":    {func(b []byte) http.HandlerFunc { return refusingHead(403, withETag(b)) }, []string{start}},
		"405 for HEAD":    {func(b []byte) http.HandlerFunc { return refusingHead(405, sameDay(b)) }, []string{start}},
		"501 for HEAD":    {func(b []byte) http.HandlerFunc { return refusingHead(501, withETag(b)) }, []string{start}},
		"no validator":    {func(b []byte) http.HandlerFunc { return withDate(b, time.Time{}) }, []string{start, ""}},
	} {
		t.Run(name, func(t *testing.T) {
			env, s, earlier := newEnv(t), newServer(t, nil), ""
			for _, content := range [][]byte{disk(1), disk(2)[:200_000]} {
				s.gets = nil
				s.set(c.serve(content))
				id := mustIdentify(t, newEnv(t), s.source())
				s.wantGets(t, c.gets...)
				if other := mustIdentify(t, newEnv(t), Source{Location: s.source().Location + "?file=other"}); other == id && name != "no validator" {
					t.Error("a query may select another file, but does not change the ID")
				}
				check.Equal(t, "the edition", mustFetch(t, env, s.source(), content).Edition, id)
				check.Equal(t, "the cached edition", mustFetch(t, env, s.source(), content).Edition, id)
				if id == earlier {
					t.Errorf("new content kept the ID %s", id)
				}
				earlier = id
			}
		})
	}
}

func TestPinnedURLIsIdentifiedWithoutItsServer(t *testing.T) {
	s := newServer(t, func(_ http.ResponseWriter, r *http.Request) { t.Errorf("asked for %s", r.URL) })
	check.Equal(t, "the ID", mustIdentify(t, nil, Source{s.source().Location, strings.ToUpper(sum(nil))}), "sha256:"+sum(nil))
}

// firstReleaseEntry writes a cache entry as Drover's first release did.
func firstReleaseEntry(t *testing.T, env session.Env, key, version string, content []byte) {
	name := sha256.Sum256([]byte(key))
	dir := filepath.Join(env["DROVER_CACHE"], "images", fmt.Sprintf("%x", name[:16]))
	check.NoError(t, os.MkdirAll(dir, 0o700))
	check.NoError(t, os.WriteFile(dir+"/OLD.raw", content, 0o600))
	check.NoError(t, os.WriteFile(dir+"/image.json", fmt.Appendf(nil, `{"name":"OLD.raw","bytes":%d,"version":%q}`, len(content), version), 0o600))
}

func TestCacheEntriesOfTheFirstReleaseAreStillUsed(t *testing.T) {
	day := time.Unix(1e9, 0).UTC()
	for version, handler := range map[string]http.HandlerFunc{
		`"` + sum(disk(1)) + `"`:    withETag(disk(1)),
		day.Format(http.TimeFormat): withDate(disk(1), day),
		"":                          withDate(disk(1), time.Time{}),
	} {
		s := newServer(t, handler)
		id := mustIdentify(t, newEnv(t), s.source())
		for _, server := range []http.HandlerFunc{handler, status(http.StatusBadGateway)} {
			env := newEnv(t)
			firstReleaseEntry(t, env, s.source().Location, version, disk(1))
			s.set(server)
			file := mustFetch(t, env, s.source(), disk(1))
			check.Equal(t, "the edition", file.Edition, id)
			if version != "" {
				check.Equal(t, "the file", filepath.Base(file.Path), "OLD.raw")
			}
		}
	}
	env := newEnv(t)
	firstReleaseEntry(t, env, sum(disk(1)), sum(disk(1)), disk(1))
	check.Equal(t, "the pinned edition", mustFetch(t, env, Source{newServer(t, status(404)).URL, sum(disk(1))}, disk(1)).Edition, "sha256:"+sum(disk(1)))
}

func TestRemember(t *testing.T) {
	env, calls := newEnv(t), 0
	remembered := func(env session.Env, key string) string {
		value, err := Remember(env, key, func() (string, error) { calls++; return fmt.Sprint(calls), nil })
		check.NoError(t, err)
		return value
	}
	_, err := Remember(env, "a", func() (string, error) { return "half", errors.New("cut off") })
	check.Transient(t, err, "cut off")
	check.Equal(t, "a", remembered(env, "a"), "1")
	check.Equal(t, "b", remembered(env, "../b"), "2")
	check.Equal(t, "a again", remembered(env, "a"), "1")
	check.NoError(t, os.Truncate(openMemo(env, "value a").path, 5))
	check.Equal(t, "a damaged memo", remembered(env, "a"), "3")
	check.Equal(t, "a with no cache", remembered(nil, "a"), "4")
}
