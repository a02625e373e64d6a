package stack

import (
	"maps"
	"slices"
	"strings"
)

// graph is a directed graph of names. Each link holds the node that caused it, so that a problem can be reported there.
type graph map[string]map[string]*node

func (g graph) link(from, to string, at *node) {
	if g[from] == nil {
		g[from] = map[string]*node{}
	}
	if g[from][to] == nil {
		g[from][to] = at
	}
}

// cycles calls found with the last link of each cycle, and with the cycle as text, such as "a -> b -> a".
// It reports at most one cycle that ends at each name.
func (g graph) cycles(found func(at *node, cycle string)) {
	var path []string
	open, seen := map[string]bool{}, map[string]bool{}
	var visit func(string)
	visit = func(from string) {
		if seen[from] {
			return
		}
		seen[from], open[from], path = true, true, append(path, from)
		for _, to := range slices.Sorted(maps.Keys(g[from])) {
			if open[to] {
				found(g[from][to], strings.Join(path[slices.Index(path, to):], " -> ")+" -> "+to)
				open[to] = false
			}
			visit(to)
		}
		open[from], path = false, path[:len(path)-1]
	}
	for _, name := range slices.Sorted(maps.Keys(g)) {
		visit(name)
	}
}

func (g graph) reaches(from, goal string, seen map[string]bool) bool {
	if from == goal || seen[from] {
		return from == goal
	}
	seen[from] = true
	for to := range g[from] {
		if g.reaches(to, goal, seen) {
			return true
		}
	}
	return false
}
