package server

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"go.temporal.io/server/common/config"
	sqliteplugin "go.temporal.io/server/common/persistence/sql/sqlplugin/sqlite"
	"go.temporal.io/server/schema"
	"go.temporal.io/server/schema/sqlite"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/drover-vm/drover/internal/engine/internal/control"
)

const retention = 30 * 24 * time.Hour

// ensureDatabase returns the path of a whole database for this build's schema. Temporal neither migrates SQLite nor
// checks its version, so each schema gets a database of its own.
func ensureDatabase(dir control.Dir) (string, error) {
	hash, err := schemaHash()
	if err != nil {
		return "", err
	}
	path := dir.Database(hash)
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return path, err
	}
	// This clears a half-made database, and any log of a deleted one, which SQLite would replay into the new file.
	if err := os.RemoveAll(filepath.Dir(path)); err != nil {
		return "", err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	draft := path + ".new"
	file, err := os.OpenFile(draft, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return "", err
	}
	defer file.Close()
	if err := populate(draft); err != nil {
		return "", err
	}
	if err := file.Sync(); err != nil {
		return "", err
	}
	return path, os.Rename(draft, path)
}

func populate(path string) error {
	// A draft needs no journal on disk: it is either renamed whole or thrown away.
	store := sqliteStore(path, "memory", "off")
	if err := sqlite.SetupSchema(store); err != nil {
		return err
	}
	namespace, err := sqlite.NewNamespaceConfig(clusterName, control.Namespace, false, nil)
	if err != nil {
		return err
	}
	namespace.Detail.Config.Retention = durationpb.New(retention)
	return sqlite.CreateNamespaces(store, namespace)
}

func sqliteStore(path, journalMode, synchronous string) *config.SQL {
	return &config.SQL{
		PluginName: sqliteplugin.PluginName,
		// Temporal pastes the name into a file: URI as it is.
		DatabaseName:      (&url.URL{Path: path}).EscapedPath(),
		ConnectAttributes: map[string]string{"mode": "rw", "journal_mode": journalMode, "synchronous": synchronous},
	}
}

func schemaHash() (string, error) {
	hash := sha256.New()
	for _, name := range []string{"sqlite/v3/temporal/schema.sql", "sqlite/v3/visibility/schema.sql"} {
		text, err := fs.ReadFile(schema.Assets(), name)
		if err != nil {
			return "", err
		}
		hash.Write(text)
	}
	return hex.EncodeToString(hash.Sum(nil)[:6]), nil
}
