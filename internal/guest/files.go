package guest

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"

	"github.com/pkg/sftp"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/shell"
	"github.com/drover-vm/drover/templates/role"
)

// sftpServer runs the guest's own SFTP server, which sshd would run only as the login user. Each distribution has it in another folder.
// When the connection ends, it deletes the temporary files that the file $0 lists. So an interrupted transfer leaves nothing behind.
const sftpServer = `for server in /usr/lib/openssh /usr/libexec/openssh /usr/libexec/ssh /usr/lib/ssh /usr/lib64/misc /usr/lib/misc /usr/libexec; do ` +
	`[ ! -x $server/sftp-server ] || break; done; $server/sftp-server -u 077; [ ! -e "$0" ] || { xargs -0 rm -f -- <"$0"; rm -f "$0"; }`

// rootFiles is the guest's file system, as root sees it.
type rootFiles struct {
	*sftp.Client
	// id is unique to this connection.
	id string
	// state is the guest's templates.StateFolder.
	state string
}

// partialList is the file that lists this connection's temporary files.
func (f *rootFiles) partialList() string { return path.Join(f.state, "partial", f.id) }

// withFiles calls work with the guest's file system. The SFTP session starts at the first call, and lasts as long as the connection.
func (c *Client) withFiles(work func(*rootFiles) error) error {
	if c.files == nil {
		if err := c.startSFTP(); err != nil {
			c.lost = true
			return fmt.Errorf("start sftp-server as root in the guest: %w", err)
		}
	}
	err := work(c.files)
	_, refused := errors.AsType[*sftp.StatusError](err)
	switch {
	case err == nil || fault.IsPermanent(err) || errors.Is(err, fs.ErrNotExist):
	case refused || errors.Is(err, fs.ErrPermission):
		// SFTP gives no reason for most failures.
		return fault.Permanent("the guest refused: %w", err).Try("check that the guest's disk is not full or read-only, and that no folder has the name of a file")
	default:
		c.lost = true
	}
	return err
}

func (c *Client) startSFTP() error {
	session, err := c.ssh.NewSession()
	if err != nil {
		return err
	}
	in, inErr := session.StdinPipe()
	out, outErr := session.StdoutPipe()
	files := &rootFiles{id: rand.Text()[:10], state: c.state}
	if err := errors.Join(inErr, outErr, session.Start(c.asRoot(shell.Join("sh", "-c", sftpServer, files.partialList())))); err != nil {
		return err
	}
	// OpenSSH accepts packets of up to 256 KiB. It may answer a read with less, which a concurrent read would take for the end of the file.
	if files.Client, err = sftp.NewClientPipe(out, in, sftp.MaxPacketUnchecked(128<<10), sftp.UseConcurrentReads(false)); err == nil {
		c.files = files
	}
	return err
}

// UseSFTP starts the SFTP session now. Calls that can use it then start no process in the guest, which is quicker.
func (c *Client) UseSFTP() error { return c.withFiles(func(*rootFiles) error { return nil }) }

// Put writes small files as root. Each replaces the old file in one step, so a reader never sees half of it.
func (c *Client) Put(files ...role.File) error {
	return c.withFiles(func(f *rootFiles) error {
		for _, file := range files {
			if err := f.put(file.Path, file.Content, modeOf(file.Mode)); err != nil {
				return err
			}
		}
		return nil
	})
}

// ReadFile returns at most limit bytes of a file. The error is fs.ErrNotExist if there is no such file.
func (c *Client) ReadFile(name string, limit int64) (content string, err error) {
	err = c.withFiles(func(f *rootFiles) error {
		// Opening a pipe would block the whole SFTP session.
		if info, err := f.Stat(name); err == nil && !info.Mode().IsRegular() {
			return fault.Permanent("%s is not a regular file", name)
		}
		content, err = f.readAt(name, 0, limit)
		return err
	})
	return content, err
}

// RemoveAll deletes files and folders as root.
func (c *Client) RemoveAll(paths ...string) error {
	return c.withFiles(func(f *rootFiles) error {
		for _, name := range paths {
			if err := ignoreNotExist(f.RemoveAll(name)); err != nil {
				return err
			}
		}
		return nil
	})
}

func (f *rootFiles) readAt(name string, offset, limit int64) (string, error) {
	file, err := f.Open(name)
	if err != nil {
		return "", about(name, err)
	}
	defer file.Close()
	if _, err := file.Seek(offset, io.SeekStart); err != nil {
		return "", err
	}
	content, err := io.ReadAll(io.LimitReader(file, limit))
	return string(content), about(name, err)
}

func (f *rootFiles) anyExists(names ...string) (bool, error) {
	for _, name := range names {
		if _, err := f.Stat(name); !errors.Is(err, fs.ErrNotExist) {
			return err == nil, err
		}
	}
	return false, nil
}

// read returns one of Drover's own files, or "" if there is none.
func (f *rootFiles) read(name string) (string, error) {
	content, err := f.readAt(name, 0, 1<<40)
	return content, ignoreNotExist(err)
}

func (f *rootFiles) put(name, content string, mode fs.FileMode) error {
	temporary := path.Join(path.Dir(name), "."+path.Base(name)+".drover-new")
	file, err := f.create(temporary)
	if err != nil {
		return about(name, err)
	}
	defer file.Close()
	if _, err = io.WriteString(file, content); err == nil {
		err = file.Chmod(mode)
	}
	if _, canSync := f.HasExtension("fsync@openssh.com"); canSync && err == nil {
		err = file.Sync()
	}
	if err == nil {
		err = f.PosixRename(temporary, name)
	}
	return about(name, err)
}

// create makes a new file that only root can read, and any missing folders above it. It never follows a link that has the file's name.
func (f *rootFiles) create(name string) (*sftp.File, error) {
	const flags = os.O_WRONLY | os.O_CREATE | os.O_EXCL
	file, err := f.OpenFile(name, flags)
	if err == nil {
		return file, nil
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = f.makeFolder(path.Dir(name))
	} else if f.Remove(name) == nil { // An interrupted attempt had left it.
		err = nil
	}
	if err != nil {
		return nil, err
	}
	return f.OpenFile(name, flags)
}

// makeFolder creates a folder and those above it. Only root may enter the folders inside Drover's own, since they hold secrets.
func (f *rootFiles) makeFolder(name string) error {
	if info, err := f.Stat(name); err == nil && !info.IsDir() {
		return fault.Permanent("%s is a file in the guest, and not a folder", name)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	parent := path.Dir(name)
	if err := f.makeFolder(parent); err != nil {
		return err
	}
	if parent == f.state {
		return about(name, f.Mkdir(name))
	}
	// The folder gets its name only once it has its mode. Otherwise an interruption would leave it closed to everyone.
	temporary := path.Join(parent, ".drover-new-folder")
	_ = f.RemoveDirectory(temporary) // An interrupted attempt may have left it.
	if err := f.Mkdir(temporary); err != nil {
		return about(name, err)
	}
	if err := f.Chmod(temporary, 0o755); err != nil {
		return about(name, err)
	}
	return about(name, f.PosixRename(temporary, name))
}

// about adds a path to an error. SFTP's errors have none.
func about(name string, err error) error {
	if err == nil || fault.IsPermanent(err) {
		return err
	}
	return fmt.Errorf("%s: %w", name, err)
}

func ignoreNotExist(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// modeOf converts a mode as chmod takes it, such as 04755.
func modeOf(unix uint32) fs.FileMode {
	mode := fs.FileMode(unix).Perm()
	for bit, flag := range map[uint32]fs.FileMode{0o4000: fs.ModeSetuid, 0o2000: fs.ModeSetgid, 0o1000: fs.ModeSticky} {
		if unix&bit != 0 {
			mode |= flag
		}
	}
	return mode
}
