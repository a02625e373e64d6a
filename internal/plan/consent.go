package plan

import (
	"slices"

	"github.com/drover-vm/drover/internal/record"
)

// Consent allows one action on one machine, snapshot or volume. It names a machine by UUID, so it does not cover a replacement.
type Consent struct {
	Action Action `json:"action"`
	UUID   string `json:"uuid"`
}

// actForOwner is the action of a Consent that allows changes to someone else's stack. The UUID field then holds the owner's name.
const actForOwner Action = "act for"

// Unconsented returns the changes that need consent and are not covered by given.
func (p *Plan) Unconsented(given []Consent) []Change {
	allowed := make(map[Consent]bool, len(given))
	for _, c := range given {
		allowed[c] = true
		// After the old machine is removed, the rest of a replacement is planned as a Create.
		if c.Action == Replace {
			allowed[Consent{Create, c.UUID}] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(p.Changes), func(c Change) bool {
		return c.Cost == Live || allowed[Consent{c.Action, c.ID}]
	})
}

// Allowed reports whether given has all the consent that the plan needs.
func (p *Plan) Allowed(given []Consent) bool {
	return MayActFor(p.OwnedBy, given) && len(p.Unconsented(given)) == 0
}

// MayActFor reports whether given allows changes to a stack. ownedBy is the result of OwnedBy for that stack.
func MayActFor(ownedBy string, given []Consent) bool {
	return ownedBy == "" || slices.Contains(given, Consent{actForOwner, ownedBy})
}

// Consents returns all the consent that the plan needs.
func (p *Plan) Consents() []Consent {
	var all []Consent
	for _, c := range p.Unconsented(nil) {
		all = append(all, Consent{c.Action, c.ID})
	}
	if p.OwnedBy != "" {
		all = append(all, Consent{actForOwner, p.OwnedBy})
	}
	return all
}

// OwnedBy returns the stack's owner if that is someone other than the user, and otherwise "". The record may be nil.
func OwnedBy(rec *record.Record, user string) string {
	if rec == nil || user == "" || rec.Owner == user {
		return ""
	}
	return rec.Owner
}
