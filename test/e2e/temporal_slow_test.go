//go:build lab && slow

package e2e

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	"go.yaml.in/yaml/v3"
	"google.golang.org/protobuf/types/known/durationpb"
)

const temporalAddress = "127.0.0.1:7233"

// composeEnv returns the test's environment, with what docker-compose.yml gives a service, and then the overrides.
func composeEnv(t *testing.T, service string, overrides ...string) []string {
	t.Helper()
	text, err := os.ReadFile("../../docker-compose.yml")
	check(t, err)
	var compose struct {
		Services map[string]struct{ Environment map[string]string }
	}
	check(t, yaml.Unmarshal(text, &compose))
	env := os.Environ()
	for name, value := range compose.Services[service].Environment {
		env = append(env, name+"="+value)
	}
	return append(env, overrides...)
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

func startPostgres(t *testing.T) {
	t.Helper()
	programs, err := filepath.Glob("/usr/lib/postgresql/*/bin")
	if len(programs) == 0 {
		t.Fatalf("PostgreSQL is not installed (%v)", err)
	}
	const nobody = 65534 // it refuses root
	dir := scratch(t)
	check(t, os.Chown(dir, nobody, nobody))
	command := func(name string, args ...string) *exec.Cmd {
		cmd := exec.Command(filepath.Join(programs[0], name), append(args, "-D", "data")...)
		cmd.Dir, cmd.SysProcAttr = dir, &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		return cmd
	}
	launch(t, command("initdb", "--username=temporal", "--auth=trust", "--no-sync", "--no-locale", "--encoding=UTF8")).wait().expect(0)
	server := daemon(t, command("postgres", "-h", "127.0.0.1", "-k", ""))
	t.Cleanup(func() {
		check(t, server.cmd.Process.Signal(syscall.SIGINT))
		server.wait()
	})
	server.await("ready to accept connections")
}

// certify makes NAME.pem and NAME.key in a folder: an authority if it has no issuer, else a certificate for both ends.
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

// startTemporal runs Temporal's own server as docker-compose.yml sets it up, but with mTLS. It returns the folder of the certificates.
func startTemporal(t *testing.T) (pki string) {
	t.Helper()
	startPostgres(t)
	bin := filepath.Dir(os.Getenv("DROVER_BIN")) // `make test-slow` builds Temporal's programs beside Drover
	for range 2 {                                // each `docker compose up` runs it
		schema := exec.Command("sh", "../../docker/schema.sh")
		schema.Env = composeEnv(t, "schema", "SQL_HOST=127.0.0.1", "PATH="+bin)
		launch(t, schema).wait().expect(0)
	}

	pki = scratch(t)
	for _, c := range [][2]string{{"ca", ""}, {"temporal", "ca"}, {"member", "ca"}, {"other-ca", ""}, {"stranger", "other-ca"}} {
		certify(t, pki, c[0], c[1])
	}
	settings := []string{
		"POSTGRES_SEEDS=127.0.0.1", "BIND_ON_IP=127.0.0.1", "DYNAMIC_CONFIG_FILE_PATH=../../docker/temporal.yaml",
		"TEMPORAL_TLS_REQUIRE_CLIENT_AUTH=true", "TEMPORAL_TLS_INTERNODE_SERVER_NAME=temporal", "TEMPORAL_TLS_FRONTEND_SERVER_NAME=temporal",
	}
	for name, file := range map[string]string{
		"SERVER_CA_CERT": "ca.pem", "CLIENT1_CA_CERT": "ca.pem", "CLIENT2_CA_CERT": "ca.pem",
		"SERVER_CERT": "temporal.pem", "SERVER_KEY": "temporal.key", "FRONTEND_CERT": "temporal.pem", "FRONTEND_KEY": "temporal.key",
	} {
		settings = append(settings, fmt.Sprintf("TEMPORAL_TLS_%s=%s/%s", name, pki, file))
	}
	cmd := exec.Command(filepath.Join(bin, "temporal-server"), "start")
	cmd.Env = composeEnv(t, "temporal", settings...)
	server := daemon(t, cmd)

	profile := envconfig.ClientConfigProfile{Address: temporalAddress, TLS: &envconfig.ClientConfigTLS{
		ClientCertPath: pki + "/member.pem", ClientKeyPath: pki + "/member.key", ServerCACertPath: pki + "/ca.pem", ServerName: "temporal",
	}}
	options, err := profile.ToClientOptions(envconfig.ToClientOptionsRequest{})
	check(t, err)
	c, err := client.NewLazyClient(options)
	check(t, err)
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

// clientEnv returns the settings by which the holder of a certificate reaches that server.
func clientEnv(pki, name string) []string {
	return []string{
		"TEMPORAL_ADDRESS=" + temporalAddress, "TEMPORAL_TLS_SERVER_NAME=temporal", "TEMPORAL_TLS_SERVER_CA_CERT_PATH=" + pki + "/ca.pem",
		"TEMPORAL_TLS_CLIENT_CERT_PATH=" + pki + "/" + name + ".pem", "TEMPORAL_TLS_CLIENT_KEY_PATH=" + pki + "/" + name + ".key",
	}
}
