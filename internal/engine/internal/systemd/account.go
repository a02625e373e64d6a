package systemd

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Account is a user's part of systemd. The methods in this file only read files, so they are fast.
type Account struct {
	// Root is the folder that contains /run, /proc and /var.
	Root      string
	Name, UID string
	// UnitDirs are the folders where the user's manager may look for units. There are two if $XDG_CONFIG_HOME is set, because a
	// variable from a shell's profile does not reach the manager.
	UnitDirs []string
}

// CurrentAccount returns the account of this process.
func CurrentAccount() Account {
	a := Account{Root: "/", Name: os.Getenv("LOGNAME"), UID: strconv.Itoa(os.Getuid())}
	if me, err := user.Current(); err == nil {
		a.Name = cmp.Or(me.Username, a.Name)
	}
	for _, config := range []string{os.Getenv("XDG_CONFIG_HOME"), filepath.Join(os.Getenv("HOME"), ".config")} {
		if dir := filepath.Join(config, "systemd", "user"); filepath.IsAbs(dir) && !slices.Contains(a.UnitDirs, dir) {
			a.UnitDirs = append(a.UnitDirs, dir)
		}
	}
	return a
}

// Booted reports whether systemd runs this computer. It makes the same test as sd_booted(3).
func (a Account) Booted() bool {
	_, err := os.Stat(filepath.Join(a.Root, "run/systemd/system"))
	return err == nil
}

// Lingers reports whether the user's manager starts with the computer, and stays after a logout.
func (a Account) Lingers() bool {
	// logind escapes the backslash in a name such as CORP\ann.
	_, err := os.Stat(filepath.Join(a.Root, "var/lib/systemd/linger", strings.ReplaceAll(a.Name, `\`, `\\`)))
	return !errors.Is(err, fs.ErrNotExist)
}

// Installed is a unit that Drover has written.
type Installed struct {
	Path string
	// Program is empty if someone has rewritten the unit's command.
	Program string
	Enabled bool
	text    string
}

// Find returns the named unit, if Drover has written it.
func (a Account) Find(name string) (Installed, bool) {
	for _, dir := range a.UnitDirs {
		path := filepath.Join(dir, name)
		if text, err := os.ReadFile(path); err == nil && strings.HasPrefix(string(text), mark) {
			_, err := os.Lstat(enablingLink(path))
			return Installed{Path: path, Program: programIn(string(text)), Enabled: err == nil, text: string(text)}, true
		}
	}
	return Installed{}, false
}

// enablingLink returns the path of the link that `systemctl enable` creates for a unit's file.
func enablingLink(path string) string {
	return filepath.Join(filepath.Dir(path), "default.target.wants", filepath.Base(path))
}
