package stack

import "slices"

// merge returns base with the values of over applied to it. It changes neither argument.
//
// A null stays in the result. That way, a null on a group in a later file still removes the value that the group inherits from defaults.
func (r *report) merge(base, over *node) *node {
	switch {
	case over.blank():
		if base.kind != null { // the user may have commented out all its entries, and not meant to remove it
			r.problem(over, "is empty, but has an inherited value: delete the line to keep that, or write null to remove it")
		}
		return base
	case base.blank() || over.inheritsNothing || over.kind == null:
		return over
	}
	out := *over
	switch {
	case base.kind != over.kind:
		out.inheritsNothing = true
	case over.kind == list && over.appends:
		out.children, out.inheritsNothing = slices.Concat(base.children, over.children), base.inheritsNothing
	case over.kind == mapping && !over.replaces:
		out.children, out.inheritsNothing = r.mergeKeys(base.children, over.children), base.inheritsNothing
	default:
		return over
	}
	return &out
}

func (r *report) mergeKeys(base, over []*node) []*node {
	children := slices.Clone(base)
	places := make(map[string]int, len(base))
	for i, child := range base {
		places[child.name] = i
	}
	for _, child := range over {
		if i, ok := places[child.name]; ok {
			children[i] = r.merge(children[i], child)
		} else {
			children = append(children, child)
		}
	}
	return children
}

// inherit merges a group's keys over the defaults, or a machine's keys over its group's.
// A group or machine that one file removes and a later file defines again still inherits.
func (r *report) inherit(base, own *node) *node {
	out := *own
	if base != nil {
		out.children = r.mergeKeys(base.children, own.children)
	}
	return &out
}
