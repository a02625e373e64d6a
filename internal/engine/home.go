package engine

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"html"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"syscall"

	"github.com/drover-vm/drover/internal/engine/internal/control"
	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/seal"
)

// Home is the absolute path of Drover's own folder. The folder is created on the first write, and only its owner can access it.
type Home string

// DefaultHome returns $DROVER_HOME, else $XDG_STATE_HOME/drover, else ~/.local/state/drover. It creates nothing.
func DefaultHome() (Home, error) {
	path := os.Getenv("DROVER_HOME")
	if path == "" {
		state := os.Getenv("XDG_STATE_HOME")
		if !filepath.IsAbs(state) { // the XDG specification says to ignore a relative path
			user, err := os.UserHomeDir()
			if err != nil {
				return "", fault.Permanent("find a folder for Drover's files: %w", err).Try("set DROVER_HOME")
			}
			state = filepath.Join(user, ".local", "state")
		}
		path = filepath.Join(state, "drover")
	}
	path, err := filepath.Abs(path)
	return Home(path), err
}

// EnvDir returns the path of the folder where commands save environment variables for their runs.
func (h Home) EnvDir() string { return filepath.Join(string(h), "env") }

// StackDir returns the path of the folder for a stack's login key and known_hosts. Create it with mode 0700.
func (h Home) StackDir(workflowID string) string {
	return filepath.Join(string(h), "stacks", fileName(workflowID))
}

// Used reports whether the embedded engine has a database here, and so may hold an unfinished run.
func (h Home) Used() bool { return h.control().HasDatabase() }

// Running reports whether the embedded engine's process exists. It may not answer yet.
func (h Home) Running() bool {
	_, running, _ := h.control().Owner()
	return running
}

// SealKey returns the key with which the embedded engine encrypts secrets. The first call creates the key.
func (h Home) SealKey() (seal.Key, error) {
	if err := h.checkOwner(); err != nil {
		return seal.Key{}, err
	}
	path := filepath.Join(string(h), "seal.key")
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		if err := control.WriteOnce(path, []byte(seal.NewKey().Encode()+"\n")); err != nil {
			return seal.Key{}, fault.Permanent("create the seal key: %w", err).Try("set DROVER_HOME to a folder that you can write")
		}
	}
	return readSealKey(path)
}

// checkOwner refuses a home that belongs to another user. That user could put their own key or engine in it. Also, if root wrote
// files there, the owner could no longer use them.
func (h Home) checkOwner() error {
	if info, err := os.Stat(string(h)); err == nil && int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
		return fault.Permanent("%s belongs to another user", h).Try("set DROVER_HOME to a folder of your own")
	}
	return nil
}

func readSealKey(path string) (seal.Key, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return seal.Key{}, fault.Permanent("read the seal key: %w", err)
	}
	key, err := seal.ParseKey(string(text))
	if err != nil {
		return seal.Key{}, fmt.Errorf("%s: %w", path, err)
	}
	return key, nil
}

func (h Home) control() control.Dir { return control.In(string(h)) }

var unsafeChars = regexp.MustCompile(`[^A-Za-z0-9@_-]`)

// fileName turns an ID into a readable file name. The name is unique, and has no character that is special to a file system, a
// shell or ssh.
func fileName(id string) string {
	name, sum := unsafeChars.ReplaceAllString(id, "_"), sha256.Sum256([]byte(id))
	return fmt.Sprintf("%.80s-%x", name, sum[:6])
}

// Redirect writes a private web page that redirects to address, and returns its path.
func (h Home) Redirect(address string) (string, error) {
	path := filepath.Join(string(h), "ui.html")
	page := fmt.Sprintf(`<!doctype html><meta http-equiv="refresh" content="0;url=%[1]s"><a href="%[1]s">Drover</a>`, html.EscapeString(address))
	return path, errors.Join(os.MkdirAll(string(h), 0o700), os.WriteFile(path, []byte(page), 0o600))
}
