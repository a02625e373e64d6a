package tree

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/gob"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"
)

// timestampResolution is the coarsest timestamp resolution of any file system: FAT's 2 seconds.
const timestampResolution = 2 * time.Second

// hashCache remembers the hashes of one tree's files, by the state of each file. It only saves time, so its errors are ignored.
type hashCache struct {
	// path is "" if there is no cache folder.
	path      string
	old, next map[string]string
}

func openHashes(cacheDir, root string) *hashCache {
	c := &hashCache{next: map[string]string{}}
	if cacheDir != "" {
		c.path = filepath.Join(cacheDir, "files", fmt.Sprintf("%.16x", sha256.Sum256([]byte(root))))
		if data, err := os.ReadFile(c.path); err == nil && gob.NewDecoder(bytes.NewReader(data)).Decode(&c.old) != nil {
			c.old = nil
		}
	}
	return c
}

func (c *hashCache) save() {
	var data bytes.Buffer
	if c.path != "" && gob.NewEncoder(&data).Encode(c.next) == nil && os.MkdirAll(filepath.Dir(c.path), 0o700) == nil {
		_ = renameio.WriteFile(c.path, data.Bytes(), 0o600, renameio.WithTempDir(filepath.Dir(c.path)))
	}
}

// of returns a file's SHA-256.
func (c *hashCache) of(ctx context.Context, path string) (string, error) {
	var stat unix.Stat_t
	if err := unix.Stat(path, &stat); err != nil {
		return "", &os.PathError{Op: "stat", Path: path, Err: err}
	}
	// The state has the change time (ctime), because programs such as `cp -p` can set the modification time but not that one.
	state, changed := fmt.Sprint(stat.Dev, stat.Ino, stat.Size, stat.Mtim.Nano(), stat.Ctim.Nano()), time.Unix(0, stat.Ctim.Nano())
	// A file that was just written could be written again and keep the same timestamps.
	settled := time.Since(changed) > timestampResolution
	sum := c.old[state]
	if sum == "" {
		var err error
		if sum, err = hashFile(ctx, path); err != nil {
			return "", err
		}
	}
	if settled {
		c.next[state] = sum
	}
	return sum, ctx.Err()
}

func hashFile(ctx context.Context, path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	defer context.AfterFunc(ctx, func() { file.Close() })()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return hex.EncodeToString(hash.Sum(nil)), err
}
