//go:build lab && slow

package e2e

import (
	"context"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	"go.yaml.in/yaml/v3"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/drover-vm/drover/test/check"
)

const temporalAddress = "127.0.0.1:7233"

// composeService is a service of docker-compose.yml.
type composeService struct {
	Image, User    string
	Ports, Volumes []string
	Environment    map[string]string
}

func composeServices(t *testing.T) map[string]composeService {
	t.Helper()
	text, err := os.ReadFile("../../docker-compose.yml")
	check.NoError(t, err)
	var compose struct{ Services map[string]composeService }
	check.NoError(t, yaml.Unmarshal(text, &compose))
	return compose.Services
}

// certsVolume matches the volume by which a service gets its folder of certificates.
var certsVolume = regexp.MustCompile(`^\$\{DROVER_CERTS:\?.*\}(/\w+):/certs:ro$`)

// composeEnv returns the test's environment, with what docker-compose.yml gives a service, and then the overrides.
// Paths in the service's volumes become paths on this host.
func composeEnv(t *testing.T, pki, name string, overrides ...string) []string {
	t.Helper()
	service, paths := composeServices(t)[name], []string{"/drover", "../../docker"}
	for _, volume := range service.Volumes {
		if match := certsVolume.FindStringSubmatch(volume); match != nil {
			paths = append(paths, "/certs", pki+match[1])
		}
	}
	env := os.Environ()
	for name, value := range service.Environment {
		env = append(env, name+"="+strings.NewReplacer(paths...).Replace(value))
	}
	return append(env, overrides...)
}

// nameServices makes the services' names resolve to 127.0.0.1, in the lab's own mount namespace.
func nameServices(t *testing.T) {
	t.Helper()
	known, err := os.ReadFile("/etc/hosts")
	check.NoError(t, err)
	hosts := filepath.Join(scratch(t), "hosts")
	check.NoError(t, os.WriteFile(hosts, append(known, "\n127.0.0.1 postgres temporal\n"...), 0o644))
	check.NoError(t, syscall.Mount(hosts, "/etc/hosts", "", syscall.MS_BIND, ""))
	t.Cleanup(func() { check.NoError(t, syscall.Unmount("/etc/hosts", syscall.MNT_DETACH)) })
}

// daemon starts a server, and shows the end of its output if the test fails.
func daemon(t *testing.T, cmd *exec.Cmd) *process {
	t.Helper()
	p := launch(t, cmd)
	t.Cleanup(func() {
		if output := p.stdout.String() + p.stderr.String(); t.Failed() {
			t.Logf("the output of %q ends:\n%s", cmd.Args, output[max(0, len(output)-3000):])
		}
	})
	return p
}

// imageEntrypoint does what the script of that name does in PostgreSQL's image: it makes the database, and runs the server as postgres.
const imageEntrypoint = `#!/bin/sh -e
as_postgres="setpriv --reuid=postgres --regid=postgres --clear-groups"
install -d -o postgres "$PGDATA"
$as_postgres initdb --username="$POSTGRES_USER" --auth=trust --no-sync --no-locale --encoding=UTF8
exec $as_postgres "$@" -h 127.0.0.1 -k ""
`

func startPostgres(t *testing.T, pki string) {
	t.Helper()
	programs, err := filepath.Glob("/usr/lib/postgresql/*/bin")
	if len(programs) == 0 {
		t.Fatalf("PostgreSQL is not installed (%v)", err)
	}
	dir := scratch(t)
	check.NoError(t, os.WriteFile(dir+"/docker-entrypoint.sh", []byte(imageEntrypoint), 0o755))
	cmd := exec.Command("sh", "../../docker/postgres.sh")
	cmd.Env = composeEnv(t, pki, "postgres", "PGDATA="+dir+"/data", "TMPDIR="+dir, "PATH="+dir+":"+programs[0]+":"+os.Getenv("PATH"))
	server := daemon(t, cmd)
	t.Cleanup(func() {
		check.NoError(t, server.cmd.Process.Signal(syscall.SIGINT))
		server.wait()
	})
	server.await("ready to accept connections")
}

// certify makes NAME.pem and NAME.key in a folder: a CA if there is no issuer, or else a certificate for clients and servers.
func certify(t *testing.T, dir, name, issuer string) {
	t.Helper()
	cmd := exec.Command("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc",
		"-subj", "/CN="+name, "-keyout", name+".key", "-out", name+".pem")
	kind := "DNS:"
	if net.ParseIP(name) != nil {
		kind = "IP:"
	}
	if cmd.Dir = dir; issuer != "" {
		cmd.Args = append(cmd.Args, "-CA", issuer+".pem", "-CAkey", issuer+".key",
			"-addext", "basicConstraints=CA:false", "-addext", "subjectAltName="+kind+name)
	}
	launch(t, cmd).wait().expect(0)
}

// startTemporal runs PostgreSQL and Temporal's own server as docker-compose.yml sets them up. It returns the folder of the
// certificates, which has the users "member" and, from another authority, "stranger".
func startTemporal(t *testing.T) (pki string) {
	t.Helper()
	pki = filepath.Join(scratch(t), "certs")
	elsewhere := scratch(t)
	tool(t, "../../docker/certificates.sh", pki, "member")
	tool(t, "../../docker/certificates.sh", elsewhere, "stranger")
	check.NoError(t, os.Rename(elsewhere+"/users/stranger", pki+"/users/stranger"))

	nameServices(t)
	startPostgres(t, pki)
	bin := filepath.Dir(os.Getenv("DROVER_BIN")) // `make test-slow` builds Temporal's programs beside Drover
	for range 2 {                                // each `docker compose up` runs it
		schema := exec.Command("sh", "../../docker/schema.sh")
		schema.Env = composeEnv(t, pki, "schema", "PATH="+bin)
		launch(t, schema).wait().expect(0)
	}
	cmd := exec.Command(filepath.Join(bin, "temporal-server"), "start")
	// As in a container, its services reach each other at an address that is not in its certificate.
	cmd.Env = composeEnv(t, pki, "temporal", "TEMPORAL_BROADCAST_ADDRESS=127.0.0.2")
	server := daemon(t, cmd)

	profile := envconfig.ClientConfigProfile{Address: temporalAddress, TLS: &envconfig.ClientConfigTLS{
		ClientCertPath: pki + "/temporal/cert.pem", ClientKeyPath: pki + "/temporal/key.pem", ServerCACertPath: pki + "/temporal/ca.pem",
	}}
	options, err := profile.ToClientOptions(envconfig.ToClientOptionsRequest{})
	check.NoError(t, err)
	c, err := client.NewLazyClient(options)
	check.NoError(t, err)
	defer c.Close()
	eventually(t, 3*time.Minute, "the namespace is in use", func() bool {
		if !server.running() {
			t.Fatal("Temporal's server has ended")
		}
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		_, _ = c.WorkflowService().RegisterNamespace(ctx, &workflowservice.RegisterNamespaceRequest{
			Namespace: client.DefaultNamespace, WorkflowExecutionRetentionPeriod: durationpb.New(24 * time.Hour),
		})
		_, err := c.WorkflowService().ListWorkflowExecutions(ctx, &workflowservice.ListWorkflowExecutionsRequest{Namespace: client.DefaultNamespace})
		return err == nil
	})
	return pki
}

// clientEnv returns the environment variables for connecting to that server with a user's certificate.
func clientEnv(pki, name string) []string {
	return []string{
		"TEMPORAL_ADDRESS=" + temporalAddress, "TEMPORAL_TLS_SERVER_NAME=temporal", "TEMPORAL_TLS_SERVER_CA_CERT_PATH=" + pki + "/ca.pem",
		"TEMPORAL_TLS_CLIENT_CERT_PATH=" + pki + "/users/" + name + "/cert.pem", "TEMPORAL_TLS_CLIENT_KEY_PATH=" + pki + "/users/" + name + "/key.pem",
	}
}
