package ops

import (
	"cmp"
	"os"
	"os/user"
	"strconv"
	"strings"
)

// Owner returns the name under which this user owns stacks.
func Owner() string { return cmp.Or(strings.TrimSpace(os.Getenv("DROVER_OWNER")), login()) }

// login returns the user's login name, or the user ID if there is no name, as in some containers.
func login() string {
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return "user " + strconv.Itoa(os.Getuid())
}

// Holder returns USER@HOST, which identifies this user in locks and runs.
func Holder() string {
	host, _ := os.Hostname()
	return login() + "@" + cmp.Or(host, "an unnamed host")
}
