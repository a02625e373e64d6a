package cluster_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/drover-vm/drover/internal/locks"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/provider/cluster"
	"github.com/drover-vm/drover/internal/provider/libvirt/hostplan"
	"github.com/drover-vm/drover/internal/provider/memory"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/session"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/test/check"
)

var errCut = errors.New("no route to host")

// site is some hosts that have the record of the stack "shop".
type site struct {
	t      *testing.T
	hosts  memory.Hosts
	target spec.Target
	secret record.Secret
}

func uriOf(name string) string { return "qemu+ssh://" + name + "/system" }

func newSite(t *testing.T, names ...string) *site {
	s, rec := &site{t: t, secret: record.NewSecret()}, &record.Record{Stack: "shop", ID: "1"}
	for _, name := range names {
		host := record.Host{Name: name, URI: uriOf(name), Pool: memory.Pool}
		rec.Hosts, s.target.Hosts = append(rec.Hosts, host), append(s.target.Hosts, host.Spec())
	}
	check.NoError(t, s.engine(names).Store.Save(t.Context(), rec, s.secret))
	return s
}

// engine opens the stack from a place that reaches only some of its hosts.
func (s *site) engine(reaches []string, without ...string) *provider.Provider {
	dead, target := memory.New(), s.target
	dead.SetGate(func() error { return errCut })
	target.Without = without
	p := check.Must(cluster.Open(s.t.Context(), func(target spec.Target, env session.Env) (*provider.Provider, error) {
		if !slices.ContainsFunc(reaches, func(name string) bool { return uriOf(name) == target.URI }) {
			return dead.Parts(), nil
		}
		return s.hosts.Open(target, env)
	}, target, nil, "shop"))(s.t)
	s.t.Cleanup(func() { p.Close() })
	return p
}

func (s *site) load(p *provider.Provider) *record.Record {
	s.t.Helper()
	rec, secret, err := p.Store.Load(s.t.Context(), "shop")
	check.NoError(s.t, err)
	check.Equal(s.t, "the secret", secret, s.secret)
	return rec
}

func lockOf(p *provider.Provider, id string) locks.Lock {
	return locks.Lock{Store: p.Store, Name: "shop", Term: time.Minute, Lease: record.Lease{ID: id, Engine: id}}
}

func TestOfTwoEnginesAtMostOneGetsTheLock(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 60 {
		names := []string{"a", "b", "c", "d", "e"}[:2+round%4]
		s, won, sides := newSite(t, names...), make(chan bool), [2][]string{}
		for i := range sides {
			sides[i] = slices.DeleteFunc(slices.Clone(names), func(string) bool { return random.IntN(3) == 0 })
			lock := lockOf(s.engine(sides[i]), fmt.Sprint(i))
			go func() { won <- lock.TakeStack(t.Context()) == nil }()
		}
		first, second := <-won, <-won
		if first && second {
			t.Errorf("both engines have the lock of %v: they reach %v", names, sides)
		}
		if (first || second) && 2*max(len(sides[0]), len(sides[1])) <= len(names) {
			t.Errorf("a minority of %v has the lock: the engines reach %v", names, sides)
		}
	}
}

func TestAHolderThatIsCutOffCannotGoOn(t *testing.T) {
	all := []string{"a", "b", "c"}
	s := newSite(t, all...)
	first := lockOf(s.engine(all), "first")
	first.Term = -time.Second
	check.NoError(t, first.TakeStack(t.Context()))

	first.Store = s.engine([]string{"a"}).Store
	if err := first.CheckAndRenew(t.Context(), 0); err == nil || errors.Is(err, locks.ErrLost) {
		t.Errorf("on the small side, got %v, want an error after which a step retries", err)
	}
	check.NoError(t, lockOf(s.engine([]string{"b", "c"}), "second").TakeStack(t.Context()))

	for _, without := range [][]string{nil, {"b", "c"}} {
		first.Store = s.engine(all, without...).Store
		if err := first.CheckAndRenew(t.Context(), 0); !errors.Is(err, locks.ErrLost) {
			t.Errorf("after the partition, without %v: got %v", without, err)
		}
	}
}

func TestAHostThatComesBackJoinsTheLock(t *testing.T) {
	all := []string{"a", "b", "c"}
	s := newSite(t, all...)
	check.NoError(t, s.hosts.Host("c").Hold(t.Context(), "shop", &record.Lease{ID: "dead", Engine: "other"}))
	lock := lockOf(s.engine(all), "new")
	check.NoError(t, lock.TakeStack(t.Context()))
	check.Equal(t, "the holder on c", check.Must(s.hosts.Host("c").Lease(t.Context(), "shop"))(t).ID, "new")
}

func TestTheNewestCopyWins(t *testing.T) {
	s := newSite(t, "a", "b", "c")
	large := s.engine([]string{"b", "c"})
	rec := s.load(large)
	rec.Owner = "ann"
	check.NoError(t, large.Store.Save(t.Context(), rec, s.secret))

	small := s.engine([]string{"a"})
	check.Equal(t, "the owner in the old copy", s.load(small).Owner, "")
	if err := small.Store.Save(t.Context(), rec, s.secret); err == nil {
		t.Error("one of three hosts has saved the record")
	}
	check.Equal(t, "the owner", s.load(s.engine([]string{"a", "c"})).Owner, "ann")
}

func TestOneURIFindsTheOtherHostsButRunsNoCommandOfTheirs(t *testing.T) {
	s := newSite(t, "a", "b", "c")
	p := s.engine([]string{"a", "b", "c"})
	rec := s.load(p)
	rec.Hosts[0].URI, rec.Hosts[2].URI = "qemu:///system", uriOf("c")+"?Command=/tmp/x;keyfile=/k"
	check.NoError(t, p.Store.Save(t.Context(), rec, s.secret))

	var opened []string
	p = check.Must(cluster.Open(t.Context(), func(target spec.Target, env session.Env) (*provider.Provider, error) {
		opened = append(opened, target.URI)
		return s.hosts.Open(target, env)
	}, spec.Target{URI: uriOf("b")}, nil, "shop"))(t)
	defer p.Close()
	s.load(p)
	check.Equal(t, "the URIs", opened[1:], []string{uriOf("b"), "qemu:///system", uriOf("c") + "?keyfile=/k"})
	if _, err := p.On("a"); !errors.Is(err, provider.ErrOutOfReach) {
		t.Errorf("this computer is taken for host a: %v", err)
	}
}

func TestOnlyASurveyForAPlanCoversMoves(t *testing.T) {
	all := []string{"a", "b"}
	s := newSite(t, all...)
	p := s.engine(all)
	for _, want := range []*spec.Stack{nil, {Name: "shop"}} {
		survey := check.Must(p.Driver.Survey(t.Context(), provider.Query{Record: s.load(p), Stack: want}))(t)
		for _, name := range all {
			guests := survey.Host(name).Survey.Details.(*hostplan.Host).Guests
			check.Equal(t, "the survey says what guests can have on "+name, guests != nil, want != nil)
		}
	}
}
