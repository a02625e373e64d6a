package engine

import (
	"maps"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/drover-vm/drover/internal/engine/internal/control"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/session"
	"github.com/drover-vm/drover/test/check"
	"github.com/drover-vm/drover/test/formats"
)

func TestAHomeOfVersion2IsRead(t *testing.T) {
	const id = "old@local"
	home := Home(formats.Copy(t, "v2/home"))
	check.Equal(t, "the seal key", check.Must(home.SealKey())(t), seal.Key{1, 2, 3})
	check.Equal(t, "the variables", check.Must((&Connection{Home: home}).LoadEnv(id))(t), session.Env{"HOME": "/home/ops", "PATH": "/usr/bin"})
	check.Equal(t, "a renewal is pending", home.RenewalPending(id), true)
	check.Must(os.Stat(home.StackDir(id)))(t)

	dir := home.control()
	check.Equal(t, "the engine's ID", dir.ID(), "eb75e738-76a9-4621-a8ad-9ea97f229fab")
	check.Equal(t, "the UI's login", check.Must(dir.Login())(t), control.Login{Port: 43759, Token: "TOKEN"})
	check.Equal(t, "the damaged database", dir.TakeSetAside(), "/state/drover/engine/data/damaged")
	check.Equal(t, "the endpoint", check.Must(dir.Endpoint())(t), control.Endpoint{
		Address: "127.0.0.1:7233", Credentials: control.Credentials{Certificate: []byte("certificate"), Key: []byte("key")},
		Since: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC), Build: control.Build{ID: "00-1", Modified: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), Format: 2},
	})

	timers := check.Must(home.SavedTimers())(t)
	check.Equal(t, "the timers", slices.Sorted(maps.Keys(timers)), []string{id + "+heal", id + "+ttl"})
	formats.Unchanged(t, "v2/home/timers/old@local_heal-ac8c8ac796b2.json", timers[id+"+heal"])
	formats.Unchanged(t, "v2/home/timers/old@local_ttl-42dd65681799.json", timers[id+"+ttl"])
	for name := range timers {
		check.NoError(t, home.ForgetTimer(name))
	}
	check.Equal(t, "the timers that are left", len(check.Must(home.SavedTimers())(t)), 0)
}
