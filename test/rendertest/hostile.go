package rendertest

import (
	"slices"
	"strings"

	"pgregory.net/rapid"
)

var hostilePieces = []string{
	"'", `"`, `\`, "`mine`", "$(mine)", "${HOME}", "$", "%n", "%", "#", " #", ";", "&", "|", "*", "!", ",", ":", ": ", "=", "-", "- ", "{{", "[",
	" ", "\t", "\n", "\r", "\\\n", "\n---\n", "\n[Service]\n", "\x1b", "\u0085", "\u2028", "\uFEFF", "é", "😀", "yes", "0644", "12:30", "~", "a",
}

// Hostile returns the same texts each time: each piece alone, and then some mixtures.
func Hostile(mixtures int) []string {
	texts, mixture := slices.Clone(hostilePieces), rapid.SliceOfN(rapid.SampledFrom(hostilePieces), 2, 8)
	for seed := range mixtures {
		texts = append(texts, strings.Join(mixture.Example(seed), ""))
	}
	return texts
}
