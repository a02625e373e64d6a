package plan_test

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/test/check"
)

// probedFarm returns a group of web servers with a command probe, and their record. The second has its own timeout.
func probedFarm(count int, command string) (*spec.Stack, seal.Texts, *record.Record) {
	want := spec.Readiness{Wait: stack.WaitSSH, Timeout: time.Minute, Probes: []spec.Probe{{Name: "api", Command: "code:1"}}}
	s, rec := &spec.Stack{Profiles: []spec.Profile{{Readiness: want}, {Readiness: want}}}, &record.Record{}
	s.Profiles[1].Readiness.Timeout = time.Hour
	for i := range count {
		m := spec.Machine{Hostname: fmt.Sprint("web-", i), Group: "web", Index: i}
		if i == 1 {
			m.Profile = 1
		}
		s.Machines, rec.Machines = append(s.Machines, m), append(rec.Machines, record.Machine{ID: m.ID(), Hostname: m.Hostname})
	}
	return s, seal.Texts{"code:1": command}, rec
}

func TestTheRecordKeepsEachMachinesSettingsOnceAndSealed(t *testing.T) {
	secret, key := record.NewSecret(), seal.NewKey()
	small, _ := plan.SettingsOf(probedFarm(3, "login open-sesame")).Seal(secret)
	s, texts, rec := probedFarm(1000, "login open-sesame")
	rec.Checks, _ = plan.SettingsOf(s, texts, rec).Seal(secret)
	check.Equal(t, "the checks of 1000 machines", rec.Checks, small)

	stored := check.Must(record.Decode[record.Record](record.Encode(rec)))(t)
	_, err := stored.Checks.Open(record.NewSecret())
	check.Permanent(t, err, "are damaged")
	restored := plan.WithSettings(&spec.Stack{}, stored, check.Must(stored.Checks.Open(secret))(t), key)
	opened := check.Must(restored.Sealed.Open(key))(t)
	for i, m := range restored.Machines {
		got, want := restored.ProfileOf(m).Readiness, s.ProfileOf(s.Machines[i]).Readiness
		check.Equal(t, m.Hostname, fmt.Sprint(got.Wait, got.Timeout, opened[got.Probes[0].Command]), fmt.Sprint(want.Wait, want.Timeout, "login open-sesame"))
	}
}

func TestSettingsThatWouldFillTheRecordAreLeftOut(t *testing.T) {
	var command strings.Builder
	for command.Len() < 2*record.MaxChecksSize {
		command.WriteString(rand.Text())
	}
	checks, fits := plan.SettingsOf(probedFarm(1, command.String())).Seal(record.NewSecret())
	check.Equal(t, "they fit, or are recorded", fits || checks.Recorded(), false)
}
