package control

import (
	"io/fs"
	"os"
	"path/filepath"
)

// Schema is the hash of Temporal's SQLite schema. Temporal neither migrates SQLite nor checks its version, so each
// schema gets a database of its own. A test fails when a new Temporal changes the hash.
const Schema = "5f52b2917ee7"

// Database returns the path of the database for this build's schema.
func (d Dir) Database() string { return filepath.Join(d.path("data"), Schema, "temporal.db") }

// HasDatabase reports whether a database of any schema exists.
func (d Dir) HasDatabase() bool {
	found, _ := fs.Glob(os.DirFS(string(d)), "data/*/temporal.db") // only a bad pattern fails
	return len(found) > 0
}

// SaveID stores the engine's ID outside the database. Stack locks contain this ID. If the database is replaced, the engine keeps
// its ID, and so can take over its old locks at once.
func (d Dir) SaveID(id string) error {
	if d.ID() == id {
		return nil
	}
	return WriteJSON(d.path("id.json"), id)
}

// ID returns what SaveID stored, or "".
func (d Dir) ID() string {
	id, _ := ReadJSON[string](d.path("id.json"))
	return id
}

// NoteSetAside records where a damaged database is kept, so that a command can tell the user.
func (d Dir) NoteSetAside(path string) error { return WriteJSON(d.path("set-aside.json"), path) }

// TakeSetAside returns the path that NoteSetAside recorded. Only the first caller gets it; the others get "".
func (d Dir) TakeSetAside() string {
	path, err := ReadJSON[string](d.path("set-aside.json"))
	if err != nil || os.Remove(d.path("set-aside.json")) != nil {
		return ""
	}
	return path
}
