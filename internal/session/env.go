// Package session passes the environment variables that a run needs from the user's command to the worker process.
package session

import (
	"maps"
	"os"
	"slices"
	"strings"
)

// Env holds environment variables by name. Code that acts for a user reads this, never os.Getenv.
type Env map[string]string

var forwarded = []string{
	"HOME", "USER", "LOGNAME", "PATH", "TMPDIR", "XDG_RUNTIME_DIR", "XDG_CACHE_HOME", "XDG_CONFIG_HOME",
	"SSH_AUTH_SOCK", "KRB5CCNAME", "SSL_CERT_FILE", "DROVER_CACHE",
	"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy",
}

// Current returns the variables of this process that a run may need.
func Current() Env {
	env := Env{}
	for _, name := range forwarded {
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

// isCloud reports whether only OpenStack needs the variable. That includes PWD, because clouds.yaml may be in the working directory.
func isCloud(name string) bool { return strings.HasPrefix(name, "OS_") || name == "PWD" }

// WithoutCloud returns a copy without the OpenStack variables, which may include a password.
func (e Env) WithoutCloud() Env {
	rest := maps.Clone(e)
	maps.DeleteFunc(rest, func(name, _ string) bool { return isCloud(name) })
	return rest
}

// List returns the variables for exec.Cmd.Env, sorted, and without the OpenStack ones. It never returns nil, because exec.Cmd would
// then pass on this process's whole environment.
func (e Env) List() []string {
	list := make([]string, 0, len(e))
	for _, name := range slices.Sorted(maps.Keys(e.WithoutCloud())) {
		list = append(list, name+"="+e[name])
	}
	return list
}
