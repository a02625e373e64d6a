package activities

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/drover-vm/drover/test/check"
)

func TestAwaitOthersWaitsOnlyForTheKeysOfOneStack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var busy keyedLock
		for key, held := range map[string]time.Duration{"a machine x": time.Second, "a record": time.Minute, "a lock": time.Hour, "ab record": time.Hour} {
			time.AfterFunc(held, check.Must(busy.lock(t.Context(), key))(t))
		}
		began := time.Now()
		check.NoError(t, busy.awaitOthers(t.Context(), "a ", "lock"))
		check.Equal(t, "the wait", time.Since(began), time.Minute)
	})
}
