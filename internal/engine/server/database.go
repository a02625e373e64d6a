package server

import (
	"context"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/google/uuid"
	"go.temporal.io/server/common/config"
	sqliteplugin "go.temporal.io/server/common/persistence/sql/sqlplugin/sqlite"
	"go.temporal.io/server/schema/sqlite"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/drover-vm/drover/internal/engine/internal/control"
	"github.com/drover-vm/drover/internal/engine/internal/database"
)

const retention = 30 * 24 * time.Hour

// ensureDatabase makes a new database if there is none, or if the old one is damaged.
func (p *process) ensureDatabase(ctx context.Context) error {
	if p.db.Exists() {
		damage := p.checkDatabase(ctx)
		if !errors.Is(damage, database.ErrDamaged) {
			return damage
		}
		kept, err := p.db.SetAside()
		if err != nil {
			return err
		}
		p.replacedAt = time.Now()
		p.log.Warn("the database was set aside", "reason", damage, "path", kept)
		if err := p.dir.NoteSetAside(kept); err != nil {
			return err
		}
	}
	id, err := uuid.Parse(p.dir.ID())
	if err != nil {
		id = uuid.New()
	}
	if err := p.dir.SaveID(id.String()); err != nil {
		return err
	}
	return createDatabase(string(p.db), id.String())
}

// createDatabase creates the database atomically: after a failure, there is no file at path.
func createDatabase(path, namespaceID string) error {
	// Remove any half-created database. Also remove the write-ahead log of a deleted one, which SQLite would replay into the new
	// file.
	if err := os.RemoveAll(filepath.Dir(path)); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	draft := path + ".new"
	file, err := os.OpenFile(draft, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := populate(draft, namespaceID); err != nil {
		return err
	}
	if err := file.Sync(); err != nil {
		return err
	}
	return os.Rename(draft, path)
}

func populate(path, namespaceID string) error {
	// The temporary file needs no journal on disk, because it is used only if it is complete.
	store := sqliteStore(path, "memory", "off")
	if err := sqlite.SetupSchema(store); err != nil {
		return err
	}
	namespace, err := sqlite.NewNamespaceConfig(clusterName, control.Namespace, false, nil)
	if err != nil {
		return err
	}
	namespace.Detail.Info.Id = namespaceID
	namespace.Detail.Config.Retention = durationpb.New(retention)
	return sqlite.CreateNamespaces(store, namespace)
}

func sqliteStore(path, journalMode, synchronous string) *config.SQL {
	return &config.SQL{
		PluginName: sqliteplugin.PluginName,
		// Temporal puts the name into a file: URI without escaping it.
		DatabaseName: (&url.URL{Path: path}).EscapedPath(),
		ConnectAttributes: map[string]string{
			"mode": "rw", "journal_mode": journalMode, "synchronous": synchronous,
			"busy_timeout": "5000", // the engine's own checks open the file too
		},
	}
}
