package seal

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strings"
)

// Mask stands for a text that is not shown.
const Mask = "********"

// shortestContent keeps everyday words and numbers in a file or a variable from being cut out of logs.
const shortestContent = 8

// Texts are the opened contents of a Box.
type Texts map[Ref]string

// Masked returns the texts as `render` shows them.
func (t Texts) Masked() Texts {
	redact, masked := t.Redactor(), Texts{}
	for ref, text := range t {
		masked[ref] = Mask
		if ref.Class() == Code {
			masked[ref] = redact.Replace(text)
		}
	}
	return masked
}

// Redactor returns a replacer that removes the secrets, plain or in base64, from a log or an error.
func (t Texts) Redactor() *strings.Replacer {
	var hidden []string
	for ref, text := range t {
		if ref.Class() == Code {
			continue
		}
		for piece := range strings.Lines(text) {
			piece = strings.TrimSpace(piece)
			if len(piece) >= shortestContent || (piece != "" && ref.Class() == Secret) {
				hidden = append(hidden, piece)
			}
		}
		if len(text) >= shortestContent {
			hidden = append(hidden, encodings(text)...)
		}
	}
	// A secret that starts with another must be tried first.
	slices.SortFunc(hidden, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	pairs := make([]string, 0, 2*len(hidden))
	for _, piece := range hidden {
		pairs = append(pairs, piece, Mask)
	}
	return strings.NewReplacer(pairs...)
}

// encodings returns how text looks in base64: alone, and at each alignment inside a longer text,
// as a password is in "user:password".
func encodings(text string) []string {
	all := []string{base64.StdEncoding.EncodeToString([]byte(text))}
	for skip := range 3 {
		rest := text[skip:]
		all = append(all, base64.StdEncoding.EncodeToString([]byte(rest[:len(rest)/3*3])))
	}
	return all
}
