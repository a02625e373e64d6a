// Package shell quotes text for a POSIX shell.
package shell

import (
	"regexp"
	"strings"
)

var (
	// bareWord matches words that need no quotes. It excludes "=", which would turn a first word into an assignment, and "%", which
	// starts a job name.
	bareWord = regexp.MustCompile(`^[A-Za-z0-9_@+:,./-]+$`)
	// bareArgument matches words that need no quotes after a command's name. zsh expands a word that starts with "=".
	bareArgument = regexp.MustCompile(`^[\w@%+:,./-][\w@%+=:,./-]*$`)
)

// Quote returns text as one word that the shell reads back unchanged. No word can hold a NUL.
func Quote(text string) string { return join(bareWord, text) }

// Join returns a command line of the given words.
func Join(words ...string) string { return join(bareWord, words...) }

// JoinArgs is like Join, for words that follow a command's name. It uses fewer quotes, so "-oPort=22" stays easy to read.
func JoinArgs(args ...string) string { return join(bareArgument, args...) }

// join quotes each word that bare does not match.
func join(bare *regexp.Regexp, words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		if quoted[i] = word; !bare.MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
