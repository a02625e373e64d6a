//go:build lab && slow

package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/test/check"
)

func TestSlowTheComposeFileIsValidPinnedAndOnLoopback(t *testing.T) {
	config := func(env ...string) result {
		cmd := exec.Command("docker-compose", "--file", "../../docker-compose.yml", "config")
		cmd.Env = append(os.Environ(), env...)
		return launch(t, cmd).wait()
	}
	settings := []string{"DROVER_SSH_DIR=/keys", "DROVER_SEAL_KEY=key", "DROVER_CERTS=/team", "DROVER_UID=1234"}
	for i, setting := range settings {
		name, _, _ := strings.Cut(setting, "=")
		config(slices.Delete(slices.Clone(settings), i, i+1)...).expect(1, name)
	}
	config(settings...).expect(0, "temporalio/server", "/team/temporal:/certs:ro")

	for name, service := range composeServices(t) {
		check.Equal(t, name+" is pinned", regexp.MustCompile(`:\d+\.\d+`).MatchString(service.Image), name != "worker")
		check.Equal(t, name+" is a web UI with no login", strings.HasPrefix(service.Image, "temporalio/ui"), false)
		// Otherwise, the host's user with the image's own UID could read the key.
		check.Equal(t, name+" runs as the keys' owner", strings.HasPrefix(service.User, "${DROVER_UID"), strings.HasPrefix(service.Image, "temporalio/"))
		check.Equal(t, name+" has a name for that UID", service.Environment["USER"] != "", service.User != "")
		for _, port := range service.Ports {
			check.Equal(t, port+" is on loopback", strings.HasPrefix(port, "127.0.0.1:"), true)
		}
	}
}

func TestSlowTheComposeSetUpAdmitsOnlyHoldersOfACertificate(t *testing.T) {
	pki := startTemporal(t)
	t.Run("the keys are private, and are made once", func(t *testing.T) {
		check.NoError(t, filepath.Walk(pki, func(path string, info fs.FileInfo, err error) error {
			check.Equal(t, "what others may do with "+path, info.Mode().Perm()&0o077, 0)
			return err
		}))
		check.Equal(t, "a second run", tool(t, "../../docker/certificates.sh", pki, "member"), "")
		launch(t, exec.Command("../../docker/certificates.sh", pki, "../temporal")).wait().expect(2, "a user name may contain only")
	})
	t.Run("each of Temporal's ports", func(t *testing.T) { testTemporalsPorts(t, pki) })
	t.Run("the database", func(t *testing.T) {
		logIn := func(settings string) result {
			return launch(t, exec.Command("psql", "--no-password", "--command=SELECT 1", "host=postgres user=temporal "+settings)).wait()
		}
		as := func(holder string) string {
			return "sslcert=" + pki + holder + "/cert.pem sslkey=" + pki + holder + "/key.pem"
		}
		logIn(as("/temporal")).expect(0)
		logIn(as("/users/member")).expect(2, "certificate authentication failed")
		logIn("password=unused").expect(2, "requires a valid client certificate")
		logIn("password=temporal sslmode=disable").expect(2, "no pg_hba.conf entry")
	})
	t.Run("the worker, a user and the web UI", func(t *testing.T) {
		shared := []string{"DROVER_SEAL_KEY=" + seal.NewKey().Encode(), "DROVER_TASK_QUEUE=kvm1"}
		worker := exec.Command(os.Getenv("DROVER_BIN"), "worker")
		worker.Env = composeEnv(t, pki, "worker", append(shared, "HOME="+scratch(t))...)
		daemon(t, worker).await("Started Worker")

		// The manual gives no server name.
		settings := slices.DeleteFunc(clientEnv(pki, "member"), func(s string) bool { return strings.Contains(s, "SERVER_NAME") })
		u := sharedSetup{env: shared}.newMember(t, raceStack, settings...)
		// This run makes no network. Chromium drops its requests when the host's addresses change.
		u.must("down", "--yes")
		ui := u.start("ui", "--print")
		ui.await("Serving the web UI")
		address := strings.TrimSpace(ui.stdout.String())
		withoutToken, _, _ := strings.Cut(address, "?")
		b := openTab(t)
		b.MustNavigate(withoutToken)
		b.see("shared-no-login", "needs a login")
		b.MustNavigate(address)
		b.see("shared", "race@kvm1", "COMPLETED")
	})
}

func testTemporalsPorts(t *testing.T, pki string) {
	authority, err := os.ReadFile(pki + "/ca.pem")
	check.NoError(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(authority)
	member, err := tls.LoadX509KeyPair(pki+"/users/member/cert.pem", pki+"/users/member/key.pem")
	check.NoError(t, err)

	ports := regexp.MustCompile(`:(\d+) .*"temporal-server"`).FindAllStringSubmatch(tool(t, "ss", "--listening", "--tcp", "--numeric", "--processes"), -1)
	if len(ports) < 7 {
		t.Fatalf("Temporal listens on %q, want its services' ports and their membership ports", ports)
	}
	for _, port := range ports {
		for _, certificates := range [][]tls.Certificate{{member}, nil} {
			conn, err := tls.Dial("tcp", "127.0.0.1:"+port[1], &tls.Config{RootCAs: roots, Certificates: certificates, NextProtos: []string{"h2"}})
			if err != nil {
				t.Fatalf("%s does not speak TLS: %v", port[1], err)
			}
			// In TLS 1.3, the server's refusal arrives after the client's handshake has ended.
			check.NoError(t, conn.SetDeadline(time.Now().Add(time.Second)))
			_, err = conn.Read(make([]byte, 1))
			conn.Close()
			check.Equal(t, port[1]+" refuses the client", err != nil && strings.Contains(err.Error(), "certificate required"), certificates == nil)
		}
	}
}
