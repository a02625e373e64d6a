package stack

import "slices"

// merge lays over on base, and changes neither.
//
// A null stays in the result, so that a group's null in a later file still removes what the defaults give.
func (r *report) merge(base, over *node) *node {
	switch {
	case over.blank():
		if base.kind != null { // its entries may only have been commented out
			r.problem(over, "is empty, but has an inherited value: delete the line to keep that, or write null to remove it")
		}
		return base
	case base.blank() || over.fresh || over.kind == null:
		return over
	}
	out := *over
	switch {
	case base.kind != over.kind:
		out.fresh = true
	case over.kind == list && over.appends:
		out.kids, out.fresh = slices.Concat(base.kids, over.kids), base.fresh
	case over.kind == mapping && !over.whole:
		out.kids, out.fresh = r.mergeKeys(base.kids, over.kids), base.fresh
	default:
		return over
	}
	return &out
}

func (r *report) mergeKeys(base, over []*node) []*node {
	kids := slices.Clone(base)
	places := make(map[string]int, len(base))
	for i, kid := range base {
		places[kid.name] = i
	}
	for _, kid := range over {
		if i, ok := places[kid.name]; ok {
			kids[i] = r.merge(kids[i], kid)
		} else {
			kids = append(kids, kid)
		}
	}
	return kids
}

// inherit gives a group the defaults' keys, or a machine its group's. One that was removed
// and then given again still inherits.
func (r *report) inherit(base, own *node) *node {
	out := *own
	if base != nil {
		out.kids = r.mergeKeys(base.kids, own.kids)
	}
	return &out
}
