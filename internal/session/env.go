// Package session carries the part of a user's environment that a run needs to the process that does the work.
package session

import (
	"maps"
	"os"
	"slices"
)

// Env holds environment variables by name. Code that acts for a user reads this, never os.Getenv.
type Env map[string]string

var carried = []string{
	"HOME", "USER", "LOGNAME", "PATH", "TMPDIR", "XDG_RUNTIME_DIR", "XDG_CACHE_HOME", "XDG_CONFIG_HOME",
	"SSH_AUTH_SOCK", "KRB5CCNAME", "SSL_CERT_FILE", "DROVER_CACHE",
	"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy",
}

// Current returns the variables of this process that a run may need.
func Current() Env {
	env := Env{}
	for _, name := range carried {
		if value, ok := os.LookupEnv(name); ok {
			env[name] = value
		}
	}
	return env
}

// List returns the variables as exec.Cmd takes them, sorted. It is never nil, which would mean "inherit".
func (e Env) List() []string {
	list := make([]string, 0, len(e))
	for _, name := range slices.Sorted(maps.Keys(e)) {
		list = append(list, name+"="+e[name])
	}
	return list
}
