// Package session carries the part of a user's environment that a run needs to the process that does the work.
package session

import (
	"maps"
	"os"
	"slices"
	"strings"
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
	for _, variable := range os.Environ() {
		if name, value, _ := strings.Cut(variable, "="); isCloud(name) {
			env[name] = value
		}
	}
	env["PWD"], _ = os.Getwd()
	return env
}

// isCloud matches OpenStack's variables, and the folder in which it looks for clouds.yaml.
func isCloud(name string) bool { return strings.HasPrefix(name, "OS_") || name == "PWD" }

// WithoutCloud leaves out what only a run on OpenStack needs, which may be a password.
func (e Env) WithoutCloud() Env {
	rest := maps.Clone(e)
	maps.DeleteFunc(rest, func(name, _ string) bool { return isCloud(name) })
	return rest
}

// List returns the variables that another program may have, as exec.Cmd takes them, sorted. It is never nil, which would mean "inherit".
func (e Env) List() []string {
	list := make([]string, 0, len(e))
	for _, name := range slices.Sorted(maps.Keys(e.WithoutCloud())) {
		list = append(list, name+"="+e[name])
	}
	return list
}
