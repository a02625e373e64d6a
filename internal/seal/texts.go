package seal

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strings"
)

// Mask is shown in place of a hidden text.
const Mask = "********"

// minContentLength is the length of the shortest line of Content that is redacted. Shorter lines are often ordinary words or
// numbers, which should stay in logs.
const minContentLength = 8

// Texts are the opened contents of a Box.
type Texts map[Ref]string

// Masked returns the texts as `render` shows them.
func (t Texts) Masked() Texts {
	redact, masked := t.Redactor(), Texts{}
	for ref, text := range t {
		masked[ref] = Mask
		if ref.Class() == Code || ref.Class() == Local {
			masked[ref] = redact.Replace(text)
		}
	}
	return masked
}

// Redactor returns a replacer that removes the secrets, plain or in base64, from a log or an error.
func (t Texts) Redactor() *strings.Replacer {
	var hidden []string
	for ref, text := range t {
		if ref.Class() == Code || ref.Class() == Local {
			continue
		}
		for piece := range strings.Lines(text) {
			piece = strings.TrimSpace(piece)
			if len(piece) >= minContentLength || (piece != "" && ref.Class() == Secret) {
				hidden = append(hidden, piece)
			}
		}
		if len(text) >= minContentLength {
			hidden = append(hidden, encodings(text)...)
		}
	}
	// Try longer secrets first, because one secret may be a prefix of another.
	slices.SortFunc(hidden, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	pairs := make([]string, 0, 2*len(hidden))
	for _, piece := range hidden {
		pairs = append(pairs, piece, Mask)
	}
	return strings.NewReplacer(pairs...)
}

// encodings returns the forms that text can take in base64: encoded alone, and at each of the three alignments inside a longer text,
// such as the password in "user:password".
func encodings(text string) []string {
	all := []string{base64.StdEncoding.EncodeToString([]byte(text))}
	for skip := range 3 {
		rest := text[skip:]
		all = append(all, base64.StdEncoding.EncodeToString([]byte(rest[:len(rest)/3*3])))
	}
	return all
}
