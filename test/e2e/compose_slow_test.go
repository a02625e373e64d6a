//go:build lab && slow

package e2e

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

func TestSlowTheComposeFileIsValidPinnedAndOnLoopback(t *testing.T) {
	config := func(env ...string) result {
		cmd := exec.Command("docker-compose", "--file", "../../docker-compose.yml", "config")
		cmd.Env = append(os.Environ(), env...)
		return launch(t, cmd).wait()
	}
	config("DROVER_SSH_DIR=/keys").expect(1, "DROVER_SEAL_KEY", "openssl rand")
	config("DROVER_SSH_DIR=/keys", "DROVER_SEAL_KEY=key").expect(0, "temporalio/server")

	text, err := os.ReadFile("../../docker-compose.yml")
	check(t, err)
	var compose struct {
		Services map[string]struct {
			Image string
			Ports []string
		}
	}
	check(t, yaml.Unmarshal(text, &compose))
	for name, service := range compose.Services {
		equal(t, name+" is pinned", regexp.MustCompile(`:\d+\.\d+`).MatchString(service.Image), name != "worker")
		for _, port := range service.Ports {
			equal(t, port+" is on loopback", strings.HasPrefix(port, "127.0.0.1:"), true)
		}
	}
}
