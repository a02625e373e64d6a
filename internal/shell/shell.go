// Package shell quotes text for a POSIX shell.
package shell

import (
	"regexp"
	"strings"
)

// bare matches words that need no quotes. It excludes "=", which would turn a first word into an assignment, and "%", which starts a
// job name.
var bare = regexp.MustCompile(`^[A-Za-z0-9_@+:,./-]+$`)

// Quote returns text as one word that the shell reads back unchanged. No word can hold a NUL.
func Quote(text string) string {
	if bare.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// Join returns a command line of the given words.
func Join(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = Quote(word)
	}
	return strings.Join(quoted, " ")
}
