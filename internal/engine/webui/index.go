package webui

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"io/fs"
	"regexp"
	"strings"
)

var (
	startScript = regexp.MustCompile(`(?s)<script>(.*?)</script>`)
	scriptHash  = regexp.MustCompile(`'sha256-[^']+'`)
)

// indexPage returns the UI's only page, with base added to its paths. Temporal's UI server can do that too, but it then drops
// the page's Content-Security-Policy. This function keeps the policy, and updates it with the hash of the changed script.
func indexPage(assets fs.FS, base string) (string, error) {
	original, err := fs.ReadFile(assets, "index.html")
	if err != nil {
		return "", err
	}
	page := strings.NewReplacer(`base: ""`, `base: "`+base+`"`, `"/_app/`, `"`+base+`/_app/`).Replace(string(original))
	script := startScript.FindStringSubmatch(page)
	if script == nil {
		return "", errors.New("the index page of Temporal's UI has no script")
	}
	sum := sha256.Sum256([]byte(script[1]))
	return scriptHash.ReplaceAllLiteralString(page, "'sha256-"+base64.StdEncoding.EncodeToString(sum[:])+"'"), nil
}
