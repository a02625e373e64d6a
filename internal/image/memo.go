package image

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/drover-vm/drover/internal/session"
)

// Remember returns the value that the cache holds for key. If it holds none, Remember calls compute and stores the result.
// Errors are not stored. If the cache cannot be written, compute runs every time.
func Remember(env session.Env, key string, compute func() (string, error)) (string, error) {
	m := openMemo(env, "value "+key)
	if value, ok := m.read(""); ok {
		return value, nil
	}
	value, err := compute()
	if err != nil {
		return "", err
	}
	m.write("", value)
	return value, nil
}

// memo is a file in the cache that holds one value. It only saves time, so its errors are ignored.
type memo struct {
	// path is "" if there is no cache folder.
	path string
}

// memoContent is a value, and the state of the thing that it was computed from.
type memoContent struct {
	State string `json:"state,omitempty"`
	Value string `json:"value"`
}

func openMemo(env session.Env, key string) memo {
	root, err := CacheDir(env)
	if err != nil {
		return memo{}
	}
	name := sha256.Sum256([]byte(key))
	return memo{filepath.Join(root, "images", "memos", hex.EncodeToString(name[:16]))}
}

// read returns the value, if it was written for the same state.
func (m memo) read(state string) (string, bool) {
	var content memoContent
	text, err := os.ReadFile(m.path)
	if err != nil || json.Unmarshal(text, &content) != nil || content.State != state {
		return "", false
	}
	return content.Value, true
}

func (m memo) write(state, value string) {
	text, err := json.Marshal(memoContent{state, value})
	if err != nil || m.path == "" || os.MkdirAll(filepath.Dir(m.path), 0o700) != nil {
		return
	}
	_ = renameio.WriteFile(m.path, text, 0o600, renameio.WithTempDir(filepath.Dir(m.path))) // without the memo, the next run only takes longer
}
