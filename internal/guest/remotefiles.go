package guest

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/pkg/sftp"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/shell"
)

// Files returns the guest's file system, as the login user or root sees it. A relative path starts in the login user's home folder.
// It can be used until the connection ends.
func (c *Client) Files(asRoot bool) (FileSystem, error) {
	session, err := c.ssh.NewSession()
	if err != nil {
		return nil, err
	}
	in, inErr := session.StdinPipe()
	out, outErr := session.StdoutPipe()
	remedy := "check that the guest's sshd_config has `Subsystem sftp`, and that the login shell prints nothing"
	if asRoot {
		remedy = "check that the guest has sftp-server, and that its user may use sudo with no password"
		err = session.Start(c.asRoot(shell.Join("sh", "-c", sftpServer, "")))
	} else {
		err = session.RequestSubsystem("sftp")
	}
	var client *sftp.Client
	if err = errors.Join(inErr, outErr, err); err == nil {
		client, err = sftp.NewClientPipe(out, in, sftp.UseConcurrentWrites(true))
	}
	if err != nil {
		session.Close()
		return nil, fault.Permanent("start SFTP: %w", err).Try("%s", remedy)
	}
	return remoteFiles{client}, nil
}

type remoteFiles struct{ *sftp.Client }

func (f remoteFiles) open(name string) (io.ReadCloser, error) { return f.Open(name) }

func (f remoteFiles) openFolder(name string) (targetFolder, error) {
	return remoteFolder{f.Client, name}, nil
}

type remoteFolder struct {
	client *sftp.Client
	path   string
}

func (f remoteFolder) at(name string) string { return inside(f.path, name) }

func (f remoteFolder) Lstat(name string) (fs.FileInfo, error) { return f.client.Lstat(f.at(name)) }
func (f remoteFolder) Symlink(text, name string) error        { return f.client.Symlink(text, f.at(name)) }
func (f remoteFolder) Rename(from, to string) error {
	return f.client.PosixRename(f.at(from), f.at(to))
}
func (f remoteFolder) Remove(name string) error { return f.client.Remove(f.at(name)) }
func (f remoteFolder) Close() error             { return nil }

func (f remoteFolder) Chmod(name string, mode fs.FileMode) error {
	return f.client.Chmod(f.at(name), mode)
}

func (f remoteFolder) Chtimes(name string, accessed, modified time.Time) error {
	return f.client.Chtimes(f.at(name), accessed, modified)
}

func (f remoteFolder) Mkdir(name string, mode fs.FileMode) error {
	if err := f.client.Mkdir(f.at(name)); err != nil {
		return err
	}
	return f.Chmod(name, mode)
}

func (f remoteFolder) copyOwner(name string, from fs.FileInfo) error {
	owner := from.Sys().(*sftp.FileStat)
	return f.client.Chown(f.at(name), int(owner.UID), int(owner.GID))
}

func (f remoteFolder) create(name string) (newFile, error) {
	file, err := f.client.OpenFile(f.at(name), os.O_WRONLY|os.O_CREATE|os.O_EXCL)
	if err != nil {
		return nil, err
	}
	if err := file.Chmod(0o600); err != nil { // this library cannot set the mode when it opens a file
		file.Close()
		return nil, err
	}
	_, canSync := f.client.HasExtension("fsync@openssh.com")
	return remoteFile{file, canSync}, nil
}

type remoteFile struct {
	*sftp.File
	canSync bool
}

func (f remoteFile) Sync() error {
	if !f.canSync {
		return nil
	}
	return f.File.Sync()
}
