package stack

import "slices"

// merge lays over on base, and changes neither. Either may be nil.
//
// A null stays in the result, so that a group's null in a later file still removes what the defaults give.
func merge(base, over *node) *node {
	switch {
	case over == nil:
		return base
	case base == nil || over.fresh || over.kind == null:
		return over
	}
	out := *over
	switch {
	case base.kind != over.kind:
		out.fresh = true
	case over.kind == list && over.appends:
		out.kids, out.fresh = slices.Concat(base.kids, over.kids), base.fresh
	case over.kind == mapping && !over.whole:
		out.kids, out.fresh = mergeKeys(base.kids, over.kids), base.fresh
	default:
		return over
	}
	return &out
}

func mergeKeys(base, over []*node) []*node {
	kids := slices.Clone(base)
	places := make(map[string]int, len(base))
	for i, kid := range base {
		places[kid.name] = i
	}
	for _, kid := range over {
		if i, ok := places[kid.name]; ok {
			kids[i] = merge(kids[i], kid)
		} else {
			kids = append(kids, kid)
		}
	}
	return kids
}

// inherit gives a group the defaults' keys, or a machine its group's. One that was removed
// and then given again still inherits.
func inherit(base, own *node) *node {
	out := *own
	if base != nil {
		out.kids = mergeKeys(base.kids, own.kids)
	}
	return &out
}
