package control

import "os"

// MarkResting records that the engine exits on purpose, so that its supervisor does not start it again. It ignores errors, so
// that an engine on a full disk can still be stopped. It never creates the folder.
func (d Dir) MarkResting() {
	if file, err := os.OpenFile(d.path("resting"), os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		file.Close()
	}
}

// ClearResting undoes MarkResting.
func (d Dir) ClearResting() { _ = os.Remove(d.path("resting")) }

// Resting reports whether the last engine exited on purpose. An endpoint file shows that it did not, even if the mark is there.
func (d Dir) Resting() bool {
	_, unmarked := os.Stat(d.path("resting"))
	_, unpublished := d.Endpoint()
	return unmarked == nil && unpublished != nil
}
