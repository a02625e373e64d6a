package tree

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/drover-vm/drover/test/check"
)

func TestTheDigestFollowsWhatIsSent(t *testing.T) {
	t.Parallel()
	dir, scanner := t.TempDir(), Scanner{CacheDir: t.TempDir()}
	at := func(name string) string { return filepath.Join(dir, name) }
	scanner.Skip = []string{at("kubeconfig")}
	digest := func() string { return check.Must(scanner.Scan(t.Context(), dir))(t).Digest }
	for _, c := range []struct {
		name    string
		change  func() error
		matters bool
	}{
		{"a new file", func() error { return os.WriteFile(at("a"), []byte("one"), 0o644) }, true},
		{"new content of the same size", func() error { return os.WriteFile(at("a"), []byte("two"), 0o644) }, true},
		{"a mode", func() error { return os.Chmod(at("a"), 0o755) }, true},
		{"a name", func() error { return os.Rename(at("a"), at("b")) }, true},
		{"an empty folder", func() error { return os.Mkdir(at("empty"), 0o755) }, true},
		{"a link to nowhere", func() error { return os.Symlink("nowhere", at("link")) }, true},
		{"a time", func() error { return os.Chtimes(at("b"), time.Time{}, time.Unix(1, 0)) }, false},
		{"a pipe", func() error { return syscall.Mkfifo(at("pipe"), 0o600) }, false},
		{"a saved output", func() error { return os.WriteFile(at("kubeconfig"), []byte("secret"), 0o600) }, false},
	} {
		before := digest()
		check.NoError(t, c.change())
		check.Equal(t, c.name+" changes the digest", digest() != before, c.matters)
	}
	check.Equal(t, "the digest of one file", check.Must(scanner.Scan(t.Context(), at("b")))(t).Digest, OfText("two").Digest)
}

func TestTheCacheIsUsedOnlyForAnUnchangedFile(t *testing.T) {
	t.Parallel()
	path, scanner := filepath.Join(t.TempDir(), "file"), Scanner{CacheDir: t.TempDir()}
	digest := func() string { return check.Must(scanner.Scan(t.Context(), path))(t).Digest }
	write := func(text string) {
		check.NoError(t, os.WriteFile(path, []byte(text), 0o644))
		check.NoError(t, os.Chtimes(path, time.Time{}, time.Unix(1, 0))) // as `cp -p` would
	}
	write("one")
	time.Sleep(timestampResolution + 100*time.Millisecond)
	digest()
	cache := openHashes(scanner.CacheDir, check.Must(filepath.EvalSymlinks(path))(t))
	for state := range cache.old {
		cache.next[state] = "from the cache"
	}
	cache.save()
	check.Equal(t, "an unchanged file", digest(), "from the cache")
	write("two")
	check.Equal(t, "a changed file", digest(), OfText("two").Digest)
}
