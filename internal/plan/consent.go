package plan

import (
	"slices"

	"github.com/drover-vm/drover/internal/record"
)

// Consent allows one action on one incarnation of a machine, or on one snapshot or volume.
type Consent struct {
	Action Action `json:"action"`
	UUID   string `json:"uuid"`
}

// actForOwner is the action of a Consent to change someone else's stack. Its UUID holds that owner's name.
const actForOwner Action = "act for"

// Unconsented returns the changes that need a consent that is not given.
func (p *Plan) Unconsented(given []Consent) []Change {
	allowed := make(map[Consent]bool, len(given))
	for _, c := range given {
		allowed[c] = true
		// Once the old machine is removed, what is left of a replacement is to create the new one.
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

// MayActFor reports whether given allows changes to a stack with that OwnedBy.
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
