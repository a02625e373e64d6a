package guest

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/drover-vm/drover/test/check"
)

// copySides is this host and a real sshd. Both see the folder dir, so a test can check either side directly.
type copySides struct {
	*testing.T
	dir    string
	client *Client
	guest  FileSystem
}

func newCopySides(t *testing.T, script string) copySides {
	s := copySides{T: t, dir: t.TempDir(), client: connect(t.Context(), t)}
	s.guest = check.Must(s.client.Files(false))(t)
	inFolder(t, s.dir, script)
	return s
}

// at converts "box:PATH" or "PATH", below dir.
func (s copySides) at(text string) Location {
	if name, remote := strings.CutPrefix(text, "box:"); remote {
		return Location{s.guest, "box", s.dir + "/" + name}
	}
	return Location{LocalFiles(), "", s.dir + "/" + text}
}

func (s copySides) copy(paths ...string) (Copied, error) {
	var sources []Location
	for _, text := range paths[:len(paths)-1] {
		sources = append(sources, s.at(text))
	}
	return Copy(s.Context(), sources, s.at(paths[len(paths)-1]), func(int64, int64) {})
}

func (s copySides) read(name string) string {
	return string(check.Must(os.ReadFile(filepath.Join(s.dir, name)))(s))
}

func (s copySides) list(name string) []string { return listing(s.T, filepath.Join(s.dir, name)) }

func TestAFolderIsCopiedInEachDirection(t *testing.T) {
	s := newCopySides(t, `mkdir -p tree/bin/empty tree/closed; cd tree; head -c 3000000 /dev/urandom >bin/tool; chmod 750 bin/tool; : >nothing
		ln -s bin/tool link; ln -s /no/where broken; printf 1 >"it's \"\$HOME\" é %d *"; printf 1 >"$(printf 'new\nline\377')"
		printf 1 >closed/-rf; chmod 550 closed; touch -d @1000000000 bin/tool bin`)
	t.Cleanup(func() { inFolder(t, s.dir, "chmod -R u+w .") })
	for _, paths := range [][]string{{"tree", "box:up"}, {"box:up", "down"}, {"box:down", "box:across"}} {
		copied, target := check.Must(s.copy(paths...))(t), strings.TrimPrefix(paths[1], "box:")
		check.Equal(t, "the counts", copied, Copied{Files: 5, Folders: 4, Links: 2, Bytes: 3000003, Skipped: []string{}})
		check.Equal(t, target, s.list(target), s.list("tree"))
		for _, name := range []string{"bin", "bin/tool"} {
			check.Equal(t, "the time of "+name, check.Must(os.Stat(filepath.Join(s.dir, target, name)))(t).ModTime().Unix(), 1000000000)
		}
	}
}

func TestTheTargetOfACopyIsChosenAsCpDoes(t *testing.T) {
	s := newCopySides(t, "mkdir folder tree; printf a >a.log; printf b >b.log; printf c >tree/c; ln -s folder link; ln -s a.log alias")
	for _, c := range []struct{ paths, file, want string }{
		{"a.log box:renamed", "renamed", "a"},
		{"b.log box:renamed", "renamed", "b"},
		{"a.log b.log box:folder", "folder/b.log", "b"},
		{"box:tree folder", "folder/tree/c", "c"},
		{"box:tree/. link", "folder/c", "c"},
		{"tree box:new/", "new/tree/c", "c"},
		{"box:*.log logs/", "logs/b.log", "b"},
		{"box:alias followed", "followed", "a"},
	} {
		check.Must(s.copy(strings.Fields(c.paths)...))(t)
		check.Equal(t, c.paths, s.read(c.file), c.want)
	}
}

func TestAWrongCopyChangesNothing(t *testing.T) {
	s := newCopySides(t, "mkdir -p tree other/a; printf a >a; printf b >tree/a; ln -s a link")
	before := s.list(".")
	for paths, want := range map[string]string{
		"a missing box:tree": "no such file",
		"box:*.txt tree":     "does not exist",
		"a tree box:new":     "is not a folder",
		"a box:no/folder":    "cannot write to",
		"a tree/a box:other": "would be copied to the same place",
		"box:tree a":         "cannot replace the file",
		"a box:other":        "cannot replace the folder",
		"box:tree/a link":    "is a link",
	} {
		_, err := s.copy(strings.Fields(paths)...)
		check.Permanent(t, err, want)
		check.Equal(t, "the files after "+paths, s.list("."), before)
	}
}

func TestAReplacedFileKeepsItsModeAndSpecialFilesAreLeftAlone(t *testing.T) {
	s := newCopySides(t, "mkdir from to; printf new >from/key; printf old >to/key; chmod 600 to/key; printf 1 >from/tool; chmod 4755 from/tool; mkfifo from/pipe")
	copied := check.Must(s.copy("box:from/.", "to"))(t)
	check.Equal(t, "what was skipped", copied.Skipped, []string{"box:" + s.dir + "/from/./pipe"})
	check.Equal(t, "the content", s.read("to/key"), "new")
	for name, want := range map[string]fs.FileMode{"key": 0o600, "tool": 0o755} {
		check.Equal(t, "the mode of "+name, check.Must(os.Stat(filepath.Join(s.dir, "to", name)))(t).Mode(), want)
	}
	_, err := s.copy("to/key", "box:from/pipe")
	check.Permanent(t, err, "cannot replace the special file")
}

func TestAnInterruptedCopyKeepsTheOldFile(t *testing.T) {
	for _, paths := range [][2]string{{"large", "box:to/file"}, {"box:large", "to/file"}} {
		for _, cut := range []bool{false, true} {
			s := newCopySides(t, "mkdir to; printf good >to/file; head -c 8000000 /dev/zero >large")
			ctx, cancel := context.WithCancel(t.Context())
			_, err := Copy(ctx, []Location{s.at(paths[0])}, s.at(paths[1]), func(done, _ int64) {
				if done > 0 && cut {
					s.client.Close()
				} else if done > 0 {
					cancel()
				}
			})
			cancel()
			if err == nil || !cut && !errors.Is(err, context.Canceled) {
				t.Errorf("%v, with the connection cut %t: got %v", paths, cut, err)
			}
			check.Equal(t, "the old file", s.read("to/file"), "good")
			if uploadCut := cut && paths[0] == "large"; !uploadCut {
				check.Equal(t, "the files in the target", len(check.Must(os.ReadDir(s.dir+"/to"))(t)), 1)
			}
		}
	}
}

// renamingFiles is a guest that gives false names for the entries of its folders.
type renamingFiles struct {
	FileSystem
	names map[string]string
}

type renamedInfo struct {
	fs.FileInfo
	name string
}

func (i renamedInfo) Name() string { return i.name }

func (f renamingFiles) ReadDir(name string) ([]fs.FileInfo, error) {
	entries, err := f.FileSystem.ReadDir(name)
	for i, entry := range entries {
		if name, renamed := f.names[entry.Name()]; renamed {
			entries[i] = renamedInfo{entry, name}
		}
	}
	return entries, err
}

func TestADownloadStaysInItsTarget(t *testing.T) {
	s := newCopySides(t, `mkdir -p outside target first second/door; printf good >outside/file
		ln -s ../outside first/door; ln -s "$PWD/outside/file" first/file; printf bad >second/door/file; printf bad >third`)
	outside, honest := s.list("outside"), s.guest

	// One download leaves links, and the next ones have a folder and a file with the same names.
	check.Must(s.copy("box:first/.", "target"))(t)
	_, err := s.copy("box:second/.", "target")
	check.Permanent(t, err, "cannot replace the link")
	check.Must(s.copy("box:second/door/.", "target"))(t)
	check.Equal(t, "the file that has replaced a link", s.read("target/file"), "bad")

	for _, name := range []string{"..", "../outside/file", "/", ""} {
		s.guest = renamingFiles{honest, map[string]string{"file": name}}
		_, err = s.copy("box:second/door/.", "target")
		check.Permanent(t, err, "is not a file's name")
	}
	s.guest = renamingFiles{honest, map[string]string{"file": "door"}}
	_, err = s.copy("box:first", "target")
	check.Permanent(t, err, "would be copied to the same place")
	check.Equal(t, "the folder outside", s.list("outside"), outside)
}

func TestADeniedCopySuggestsSudo(t *testing.T) {
	s := newCopySides(t, "printf 1 >secret; chmod 0 secret")
	_, err := s.copy("box:secret", "copy")
	check.Permanent(t, err, "--sudo")
	if _, err := os.Stat(s.dir + "/copy"); !errors.Is(err, syscall.ENOENT) {
		t.Errorf("the failed copy exists: %v", err)
	}
}
