package seal

import (
	"regexp"
	"slices"
	"strings"
)

// pattern recognizes a secret by its form. The first group that has matched is the secret.
type pattern struct {
	// hints are lower-case texts of which a match has at least one. They are much quicker to search for.
	hints []string
	*regexp.Regexp
}

const (
	secretName  = `(?:passw(?:or)?d|passphrase|secret|token|(?:api|access|private|secret)[_-]?key|key-data)(?:[_-]?hash)?`
	secretValue = `(?:"((?:[^"\\\n]|\\.)+)"|'([^'\n]+)'|([^\s"'<>{\[|][^\s"'<>]*))`
)

var secretNameHints = []string{"pass", "secret", "token", "key"}

var patterns = []pattern{
	// A password's hash, as in /etc/shadow. It can have a mask in it, if a short secret was part of it by chance.
	{[]string{"$"}, regexp.MustCompile(`(\$(?:1|2[abxy]?|5|6|7|g?y|apr1|argon2\w*|pbkdf2[\w-]*|scrypt)\$[\w./$=,+*]{16,})`)},
	// https://user:PASSWORD@host
	{[]string{"://"}, regexp.MustCompile(`://[^\s/:@]*:([^\s/]+)@`)},
	// Authorization: Bearer TOKEN
	{[]string{"authorization"}, regexp.MustCompile(`(?i)authorization["']?: *["']?(?:bearer|basic|token) +([^\s"']+)`)},
	// DB_PASSWORD=VALUE, "token": "VALUE", passwd='VALUE'
	{secretNameHints, regexp.MustCompile(`(?i)` + secretName + `["']?[ \t]*[=:][ \t]*` + secretValue)},
	// --token VALUE
	{secretNameHints, regexp.MustCompile(`(?i)--[\w-]*` + secretName + `[ \t]+` + secretValue)},
}

// find returns the start and the end of each secret in a line.
func (p pattern) find(line, lowerCase string) (spans [][2]int) {
	if !slices.ContainsFunc(p.hints, func(hint string) bool { return strings.Contains(lowerCase, hint) }) {
		return nil
	}
	for _, match := range p.FindAllStringSubmatchIndex(line, -1) {
		group := 2 + slices.IndexFunc(match[2:], func(offset int) bool { return offset >= 0 })
		spans = append(spans, [2]int{match[group], match[group+1]})
	}
	return spans
}

// maskPatterns masks what looks like a secret in one line.
func maskPatterns(line string) string {
	lowerCase := strings.ToLower(line)
	for _, p := range patterns {
		line = maskSpans(line, p.find(line, lowerCase))
	}
	return line
}

// maskSpans masks parts of a line. They must be in order, and must not overlap.
func maskSpans(line string, spans [][2]int) string {
	var kept []string
	from := 0
	for _, span := range spans {
		kept, from = append(kept, line[from:span[0]]), span[1]
	}
	return strings.Join(append(kept, line[from:]), Mask)
}

var (
	keyStart = regexp.MustCompile(`-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----.*`)
	keyEnd   = regexp.MustCompile(`-----END [A-Z0-9 ]*PRIVATE KEY`)
	// keyBody matches a line of a key after any prefix, such as the journal's time and unit.
	keyBody = regexp.MustCompile(`[A-Za-z0-9+/=]+([ \t]*\n?)$`)
	// randomPassword matches the lines after randomPasswords, in which cloud-init prints the passwords that it has made.
	randomPassword = regexp.MustCompile(`((?:^|\s)[\w.-]+:)\S+(\n?)$`)
)

const (
	randomPasswords = "Set the following 'random' passwords"
	// maxKeyLines ends a key whose last line is missing.
	maxKeyLines = 120
	// keyLineLength is the length of a full line of a PEM file.
	keyLineLength = 64
)

// maskBlocks masks the secrets that take several lines: private keys, and cloud-init's random passwords.
func maskBlocks(text string) string {
	var out strings.Builder
	keyLinesLeft, inPasswords := 0, false
	for line := range strings.Lines(text) {
		inPasswords = inPasswords && randomPassword.MatchString(line)
		switch {
		case strings.Contains(line, "PRIVATE KEY"):
			if keyLinesLeft = 0; keyStart.MatchString(line) && !keyEnd.MatchString(line) {
				keyLinesLeft = maxKeyLines
			}
			line = keyStart.ReplaceAllString(line, Mask)
		case keyLinesLeft > 0:
			keyLinesLeft--
			line = keyBody.ReplaceAllString(line, Mask+"${1}")
		case inPasswords:
			line = randomPassword.ReplaceAllString(line, "${1}"+Mask+"${2}")
		default:
			inPasswords = strings.Contains(line, randomPasswords)
		}
		out.WriteString(line)
	}
	return out.String()
}

// maskBase64 masks each long run of base64. It may be a line of a key whose first line is missing, or a whole encoded key.
// A checksum in hex stays, because it has only one case.
func maskBase64(line string) string {
	const upper, lower, digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZ", "abcdefghijklmnopqrstuvwxyz", "0123456789"
	var spans [][2]int
	for start, end := 0, 0; start < len(line); start = end + 1 {
		end = len(line) - len(strings.TrimLeft(line[start:], lower+upper+digits+"+/"))
		if run := line[start:end]; len(run) >= keyLineLength && strings.ContainsAny(run, upper) && strings.ContainsAny(run, lower) && strings.ContainsAny(run, digits) {
			spans = append(spans, [2]int{start, end})
		}
	}
	return maskSpans(line, spans)
}
