package server

import "testing"

func TestTheDatabaseOfVersion1IsStillTheOneInUse(t *testing.T) {
	if hash, err := schemaHash(); err != nil || hash != "5f52b2917ee7" {
		t.Errorf("Temporal's schema is now %s (%v): migrate the old database, or users lose their runs and expiry timers", hash, err)
	}
}
