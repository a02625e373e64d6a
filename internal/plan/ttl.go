package plan

import (
	"fmt"
	"strings"
	"time"
)

// ttl adds a change if the ttl is added, changed or removed. Renewing the same ttl is not a change.
func (p *planner) ttl() {
	if !p.old.Expires.IsZero() && time.Now().After(p.old.Expires) {
		p.warn("the stack's ttl has run out: `drover up` renews it, and any other command that starts the engine removes the stack")
	}
	was, want := p.old.TTL, p.Stack.TTL
	change := Change{Action: Update, Kind: WholeStack, Name: p.Stack.Name}
	from := durationText(was)
	if was == 0 && !p.old.Expires.IsZero() {
		// Format 1 stores only the expiry time. The ttl has certainly changed only if the time left is longer than the new ttl.
		if want > 0 && time.Until(p.old.Expires) <= want {
			return
		}
		from = "the earlier one"
	} else if was == want {
		return
	}
	if p.Record == nil {
		change.Action = Create
	}
	change.Reasons = []string{fmt.Sprintf("ttl: %s -> %s", from, durationText(want))}
	if want > 0 {
		change.Reasons = append(change.Reasons, "when it runs out, the stack is removed with its data")
	}
	p.change(change)
}

// durationText formats a duration without trailing zero units: "8h" instead of "8h0m0s".
func durationText(d time.Duration) string {
	switch {
	case d == 0:
		return "none"
	case d%time.Hour == 0:
		return strings.TrimSuffix(d.String(), "0m0s")
	case d%time.Minute == 0:
		return strings.TrimSuffix(d.String(), "0s")
	}
	return d.String()
}
