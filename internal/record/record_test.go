package record_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/record"
)

// These documents are on users' hypervisors, so each later Drover must still read them.
const (
	storedRecord = `{"version":1,"stack":"s","id":"i","jump":"auto","groups":["web"],` +
		`"networks":[{"mode":"nat","cidr":"10.1.0.0/24","domain":"s.test","mtu":9000,"reserved":[{"first":"10.1.0.5","last":"10.1.0.9"}],` +
		`"gateway":"10.1.0.1","name":"s-network","uuid":"n"},{"key":"lan","existing":"default","dns":["192.0.2.1"]},{"key":"br","bridge":"br0"}],` +
		`"bases":[{"key":"k","label":"os","volume":{"pool":"p","name":"b"},"borrowed":true,"format":"qcow2","size":5,"upload":"u","complete":true}],` +
		`"machines":[{"group":"web","key":"0","index":0,"hostname":"s-web","uuid":"m","domain":"d","guest":"cloud-init","user":"drover",` +
		`"nics":[{"mac":"52:54:0a:01:00:02","address":"10.1.0.2"},{"network":"lan","mac":"52:00:00:00:00:01","model":"e1000"}],"peerDHCP":true,` +
		`"pool":"p","root":"root","seed":"seed","console":"console","disks":{"a":"disk-a"},"image":"k","cdrom":"k","inputs":{"user":"f"}}]}`
	storedLease = `{"version":1,"id":"i","holder":"ops@host","operation":"up","engine":"e","workflow":"w",` +
		`"since":"2030-01-02T03:04:05Z","expires":"2030-01-02T03:05:05Z"}`
	storedProgress = `{"version":1,"address":"10.1.0.2","provisioned":true,"failed":"why","rebootFrom":"b","rebooted":true,` +
		`"pushed":"f","finished":true,"ready":true}`
)

func roundTrip[T record.Stored](t *testing.T, text string) *T {
	t.Helper()
	doc, err := record.Decode[T](text)
	if err != nil {
		t.Fatal(err)
	}
	if again := record.Encode(doc); again != text {
		t.Errorf("\n got %s\nwant %s", again, text)
	}
	return doc
}

func TestStoredDocumentsRoundTrip(t *testing.T) {
	roundTrip[record.Progress](t, storedProgress)
	rec := roundTrip[record.Record](t, storedRecord)
	want := []record.Volume{{Pool: "p", Name: "root"}, {Pool: "p", Name: "console"}, {Pool: "p", Name: "disk-a"}, {Pool: "p", Name: "seed"}}
	if got := rec.Machine("s-web").Volumes(); !reflect.DeepEqual(got, want) {
		t.Errorf("got the volumes %v", got)
	}
	if rec.Network("lan") != &rec.Networks[1] || rec.Base("k") != &rec.Bases[0] || rec.Base("") != nil || rec.Machine("web") != nil {
		t.Error("a look-up went wrong")
	}
}

func TestDecodeRefuses(t *testing.T) {
	for text, want := range map[string]string{
		`{"version":3,"machines":"reshaped"}`:              "it is in format 3",
		`{"version":2,"colour":"red"}`:                     `a newer Drover wrote it: json: unknown field "colour"`,
		`{"version":1,"machines":[{"nics":[{"vlan":7}]}]}`: `unknown field "vlan"`,
		`null`:                                "damaged",
		`{"version":1,"machines":"reshaped"}`: "damaged",
		`{}`:                                  "damaged",
		"someone else's note":                 "damaged",
		storedRecord[:100]:                    "damaged",
	} {
		if _, err := record.Decode[record.Record](text); !fault.IsPermanent(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

// The released Drover reads any record of format 1, and would drop what it does not know.
func TestADocumentThatHoldsAnythingNewHasAHigherVersion(t *testing.T) {
	for what, edit := range map[string]func(*record.Record){
		"an owner":                   func(r *record.Record) { r.Owner = "ops" },
		"a content version":          func(r *record.Record) { r.Bases[0].Edition = "sha256:00" },
		"a replaced machine's disks": func(r *record.Record) { r.Machines[0].Replaces = &record.Machine{MadeDisks: []string{"a"}} },
	} {
		rec := roundTrip[record.Record](t, storedRecord)
		edit(rec)
		if text := record.Encode(rec); !strings.HasPrefix(text, `{"version":2,`) || !reflect.DeepEqual(roundTrip[record.Record](t, text), rec) {
			t.Errorf("with %s, it is stored as %s", what, text)
		}
	}
	roundTrip[record.Progress](t, `{"version":2,"unready":"why"}`)
	roundTrip[record.Progress](t, `{"version":1}`)
}

func TestARecordThatLacksWhatReadersRelyOnIsDamaged(t *testing.T) {
	const machine = `{"version":1,"stack":"s","id":"i","networks":[{}],"machines":[{"uuid":"00000000-0000-0000-0000-000000000001","nics":[{}]}]}`
	if _, err := record.DecodeRecord("s", machine); err != nil {
		t.Fatal(err)
	}
	for _, edit := range [][2]string{{`"stack":"s"`, `"stack":"t"`}, {`"id":"i"`, `"id":""`}, {`"nics":[{}]`, `"nics":[]`}, {`"networks":[{}]`, `"networks":[]`}, {"-000000000001", ""}} {
		if _, err := record.DecodeRecord("s", strings.Replace(machine, edit[0], edit[1], 1)); !errors.Is(err, record.ErrDamaged) {
			t.Errorf("with %s as %s: got %v", edit[0], edit[1], err)
		}
	}
}

func TestALeaseYields(t *testing.T) {
	held := roundTrip[record.Lease](t, storedLease)
	for _, c := range []struct {
		next record.Lease
		now  time.Time
		want bool
	}{
		{record.Lease{Engine: "other", Workflow: "w"}, held.Expires, false},
		{record.Lease{Engine: "e", Workflow: "other"}, held.Since, false},
		{record.Lease{Engine: "other", Workflow: "w"}, held.Expires.Add(time.Second), true},
		{record.Lease{Engine: "e", Workflow: "w"}, held.Since, true},
	} {
		if got := held.Yields(&c.next, c.now); got != c.want {
			t.Errorf("to %s/%s at %s: got %t", c.next.Engine, c.next.Workflow, c.now, got)
		}
	}
	if got := held.String(); got != "`drover up`, started by ops@host at 2030-01-02 03:04:05 UTC" {
		t.Error(got)
	}
}

func TestKeys(t *testing.T) {
	secret, first, second := record.NewSecret(), &record.Machine{UUID: "1"}, &record.Machine{UUID: "2"}
	seen := map[string]bool{}
	for _, pair := range []record.KeyPair{secret.LoginKey(), secret.HostKey(first), secret.HostKey(second), record.NewSecret().HostKey(first)} {
		signer, err := ssh.ParsePrivateKey([]byte(pair.Private()))
		if err != nil {
			t.Fatal(err)
		}
		if public := pair.Public(); string(ssh.MarshalAuthorizedKey(signer.PublicKey())) != public+"\n" || seen[public] {
			t.Errorf("%s is not the private key's, or not unique", public)
		}
		seen[pair.Public()] = true
	}
	if !seen[secret.HostKey(first).Public()] {
		t.Error("a host key changed")
	}
}

// A change to the derivation would make every existing machine stale, and lock Drover out of it.
func TestTheDerivationIsFixed(t *testing.T) {
	secret := record.Secret{1, 2, 3}
	mac := hmac.New(sha256.New, secret[:])
	mac.Write([]byte("fingerprint\x00text"))
	if got, want := secret.Fingerprint("text"), hex.EncodeToString(mac.Sum(nil)[:8]); got != want {
		t.Errorf("got the fingerprint %s, want %s", got, want)
	}
	if got := secret.LoginKey().Public(); got != "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIFn3NRmho7D6v0OHETpwwTUZzSeNCo+03gJcl33Ks1uG" {
		t.Errorf("got the login key %s", got)
	}
}
