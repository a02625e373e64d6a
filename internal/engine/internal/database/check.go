// Package database checks the embedded engine's SQLite file, and sets it aside if it is damaged.
package database

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/drover-vm/drover/internal/engine/internal/control"
)

// ErrDamaged means that the file's content is wrong. A file that cannot be opened or read is not damaged.
var ErrDamaged = errors.New("the database is damaged")

// File is the path of a database. SQLite keeps its write-ahead log beside it.
type File string

func damaged(reason string) error { return fmt.Errorf("%w: %s", ErrDamaged, reason) }

// Probe runs the quick checks, whose cost does not grow with the database. It returns the ID of the engine's namespace if it can
// read it, even from a damaged database. Call it only while no engine has the file open.
func (f File) Probe(ctx context.Context) (id string, err error) {
	damage := errors.Join(f.checkMark(), f.checkLog())
	id, err = f.namespaceID(ctx)
	if damage != nil {
		return id, damage
	}
	return id, err
}

func (f File) namespaceID(ctx context.Context) (string, error) {
	info, err := os.Stat(string(f))
	if err != nil {
		return "", err
	}
	if info.Size() == 0 {
		return "", damaged("the file is empty")
	}
	var id uuid.UUID
	err = f.query(ctx, "SELECT id FROM namespaces WHERE name = '"+control.Namespace+"'", &id)
	if errors.Is(err, sql.ErrNoRows) {
		return "", damaged("it has no namespace")
	}
	if err != nil {
		return "", err
	}
	return id.String(), nil
}

// Verify checks every page. It is safe to call while an engine is using the database.
func (f File) Verify(ctx context.Context) error {
	var result string
	if err := f.query(ctx, "PRAGMA integrity_check(1)", &result); err != nil {
		return err
	}
	if result = strings.Join(strings.Fields(result), " "); result == "ok" {
		return nil
	}
	// The check also reports a page that it could not read, for example because memory ran out. That is not damage.
	if _, text, failed := strings.Cut(result, "error code="); failed {
		if code, _ := strconv.Atoi(text); !isDamage(code) {
			return errors.New(result)
		}
	}
	return damaged(strings.TrimPrefix(result, "*** in database main *** "))
}

// Flush moves the write-ahead log into the database, so that a stopped engine's runs are all in one file.
func (f File) Flush() error {
	db, err := f.open("rw")
	if err != nil {
		return err
	}
	defer db.Close()
	_, err = db.Exec("PRAGMA wal_checkpoint(TRUNCATE)")
	return err
}

func (f File) open(mode string) (*sql.DB, error) {
	return sql.Open("sqlite", "file:"+(&url.URL{Path: string(f)}).EscapedPath()+"?_pragma=busy_timeout(2000)&mode="+mode)
}

// query reads one value, and changes nothing in the database.
func (f File) query(ctx context.Context, statement string, value any) error {
	db, err := f.open("ro")
	if err != nil {
		return err
	}
	defer db.Close()
	err = db.QueryRowContext(ctx, statement).Scan(value)
	if failure, ok := errors.AsType[*sqlite.Error](err); ok && isDamage(failure.Code()) && ctx.Err() == nil {
		return damaged(failure.Error())
	}
	return err
}

// isDamage looks at the primary result code. SQLITE_ERROR is for a missing table or an unknown file format.
func isDamage(code int) bool {
	return slices.Contains([]int{sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR}, code&0xff)
}
