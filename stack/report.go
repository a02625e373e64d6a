package stack

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// report gathers problems.
type report struct {
	problems, missing, warnings Problems
	// reported prevents duplicates: a key that many machines inherit is reported only once.
	reported map[problemID]bool
	// halted is true if a file is unreadable or exceeds a limit. Checking then stops, because more errors would be misleading.
	halted bool
}

type problemID struct {
	source *source
	line   int
	key    string
	format string
}

func (r *report) add(to *Problems, n *node, format string, args ...any) {
	r.addMessage(to, n, format, fmt.Sprintf(format, args...))
}

// addMessage adds a message, unless one with the same format was already reported at n.
func (r *report) addMessage(to *Problems, n *node, format, message string) {
	c := problemID{n.source, n.line, n.key(), format}
	if r.reported[c] {
		return
	}
	r.reported[c] = true
	*to = append(*to, Problem{File: n.source.name, Line: n.line, Key: c.key, Message: message})
}

// problem reports an error at n, unless n's value was already rejected.
func (r *report) problem(n *node, format string, args ...any) {
	if !n.bad {
		r.add(&r.problems, n, format, args...)
	}
}

// reject reports an error at n, and marks n's value as unusable.
func (r *report) reject(n *node, format string, args ...any) {
	r.problem(n, format, args...)
	n.bad, n.children = true, nil
}

func (r *report) halt(n *node, format string, args ...any) {
	r.add(&r.problems, n, format, args...)
	r.halted = true
}

// inOrder sorts problems by file and line. Problems in flags come last.
func inOrder(problems Problems, files []string) Problems {
	rank := func(p Problem) uint { return uint(slices.Index(files, p.File)) }
	slices.SortStableFunc(problems, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Line, b.Line))
	})
	return problems
}

// closestMatch returns the choice that word is most likely a misspelling of, or "".
func closestMatch(word string, choices []string) string {
	word = strings.ToLower(truncate(word))
	best, least := "", max(2, len(word)/3)+1
	for _, choice := range choices {
		distance := levenshtein.ComputeDistance(word, choice)
		if len(word) > 2 && (strings.Contains(choice, word) || strings.HasPrefix(word, choice)) {
			distance = min(distance, 2)
		}
		if distance < least && distance < len(word) {
			best, least = choice, distance
		}
	}
	return best
}

// suggest returns the end of a message about an unknown word: the closest choice, or else the list of choices if it is short.
func suggest(word string, choices []string) string {
	const listed, searched = 12, 200
	if best := closestMatch(word, choices[:min(len(choices), searched)]); best != "" {
		return fmt.Sprintf(": did you mean %q?", best)
	}
	if len(choices) == 0 || len(choices) > listed {
		return ""
	}
	return ": choose from " + strings.Join(choices, ", ")
}

// refuseKeys reports a problem for each of the keys that n has. An empty list or map has no effect, so it is allowed.
func (r *report) refuseKeys(n *node, why string, keys ...string) {
	for _, key := range keys {
		if child := n.at(key); child != nil && (child.kind == scalar || len(child.entries()) > 0) {
			r.problem(child, "%s", why)
		}
	}
}
