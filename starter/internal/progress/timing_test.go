package progress

import (
	"testing"
	"time"
)

func TestStepsShareTheTimeOfARun(t *testing.T) {
	at := func(seconds float64) time.Time {
		return time.Unix(1e9, 0).Add(time.Duration(seconds * float64(time.Second)))
	}
	for _, c := range []struct {
		name    string
		seconds float64
		spans   []span
		want    string
	}{
		{"nothing long enough to show", 0.04, []span{{"lock", at(0), at(0.02)}}, "The run took 0.0 s."},
		{
			"side by side", 10,
			[]span{{"domain", at(1), at(7)}, {"domain", at(1), at(4)}, {"volumes", at(1), at(4)}},
			"The run took 10.0 s: domain 5.0 s, between steps 4.0 s, volumes 1.0 s.",
		},
		{"a timer that was cut short", 3, []span{{"settle", at(0), at(60)}}, "The run took 3.0 s: settle 3.0 s."},
		{
			"many steps", 7,
			[]span{{"a", at(0), at(1)}, {"b", at(1), at(2)}, {"c", at(2), at(3)}, {"d", at(3), at(4)}, {"e", at(4), at(5)}, {"f", at(5), at(7)}},
			"The run took 7.0 s: f 2.0 s, a 1.0 s, b 1.0 s, c 1.0 s, d 1.0 s, the rest 1.0 s.",
		},
	} {
		if got := share(at(0), at(c.seconds), c.spans).String(); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}
