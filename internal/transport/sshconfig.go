package transport

import (
	"regexp"
	"strings"
)

// This file quotes values for ssh_config.

// PathOption returns a line of ssh_config that sets keyword to a path. It escapes any spaces, quotes and percent signs.
func PathOption(keyword, path string) string { return keyword + "=" + QuotePath(path) }

// QuotePath returns a path as a value for ssh_config.
func QuotePath(path string) string { return QuoteValue(strings.ReplaceAll(path, "%", "%%")) }

// QuoteValue returns text as the value of an ssh_config keyword that expands no percent signs.
func QuoteValue(text string) string {
	if plainValue.MatchString(text) {
		return text
	}
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(text) + `"`
}

// plainValue matches a value that needs no quotes in ssh_config.
var plainValue = regexp.MustCompile(`^[\w@%+:,./-][\w@%+=:,./-]*$`)
