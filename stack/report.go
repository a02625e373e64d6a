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
	problems, missing Problems
	// said keeps a key that many machines inherit from being reported for each.
	said map[complaint]bool
	// halted says that the files are unreadable or past a limit, so that checking more would mislead.
	halted bool
}

type complaint struct {
	source *source
	line   int
	key    string
	format string
}

func (r *report) add(to *Problems, n *node, format string, args ...any) {
	c := complaint{n.source, n.line, n.key(), format}
	if r.said[c] {
		return
	}
	r.said[c] = true
	*to = append(*to, Problem{File: n.source.name, Line: n.line, Key: c.key, Message: fmt.Sprintf(format, args...)})
}

// problem reports a fault at n, unless n's value was already rejected.
func (r *report) problem(n *node, format string, args ...any) {
	if !n.bad {
		r.add(&r.problems, n, format, args...)
	}
}

// reject reports that n's value is of no use.
func (r *report) reject(n *node, format string, args ...any) {
	r.problem(n, format, args...)
	n.bad, n.kids = true, nil
}

func (r *report) halt(n *node, format string, args ...any) {
	r.add(&r.problems, n, format, args...)
	r.halted = true
}

// inOrder sorts problems by file and line. Those of flags come last.
func inOrder(problems Problems, files []string) Problems {
	rank := func(p Problem) uint { return uint(slices.Index(files, p.File)) }
	slices.SortStableFunc(problems, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Line, b.Line))
	})
	return problems
}

// nearest returns the choice that word is most likely a slip for, or "".
func nearest(word string, choices []string) string {
	word = strings.ToLower(clip(word))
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

// suggest ends a message about an unknown word with the nearest choice, or else with the choices.
func suggest(word string, choices []string) string {
	const listed, searched = 12, 200
	if best := nearest(word, choices[:min(len(choices), searched)]); best != "" {
		return fmt.Sprintf(": did you mean %q?", best)
	}
	if len(choices) == 0 || len(choices) > listed {
		return ""
	}
	return ": choose from " + strings.Join(choices, ", ")
}
