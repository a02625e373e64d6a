package openstack

import (
	"crypto/x509"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/gophercloud/gophercloud/v2"

	"github.com/drover-vm/drover/internal/session"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/test/check"
)

const cloudsYAML = `clouds:
  lab:
    region_name: east
    auth:
      auth_url: https://keystone.invalid/v3
      username: ops
      password: 012345
      project_name: shop
`

// homeWith returns the environment of a user who has these files, and works in the folder "work".
func homeWith(t *testing.T, files map[string]string) session.Env {
	home := t.TempDir()
	for name, text := range files {
		path := filepath.Join(home, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return session.Env{"HOME": home, "PWD": filepath.Join(home, "work")}
}

func TestEveryFormOfTheSettingsGivesOneLogin(t *testing.T) {
	const work, config = "work/clouds.yaml", ".config/openstack/clouds.yaml"
	passwordless := strings.Replace(cloudsYAML, "      password: 012345\n", "", 1)
	var wide []byte
	for _, r := range "\ufeff" + cloudsYAML {
		wide = append(wide, byte(r), byte(r>>8))
	}
	for name, c := range map[string]struct {
		cloud string
		files map[string]string
		env   session.Env
	}{
		"the working folder first": {"lab", map[string]string{work: cloudsYAML, config: "clouds: {}"}, nil},
		"OS_CLOUD":                 {"", map[string]string{config: cloudsYAML}, session.Env{"OS_CLOUD": "lab", "OS_USERNAME": "other"}},
		"saved on Windows":         {"lab", map[string]string{work: "\ufeff" + strings.ReplaceAll(cloudsYAML, "\n", "\r\n")}, nil},
		"UTF-16":                   {"lab", map[string]string{work: string(wide)}, nil},
		"a list of regions":        {"lab", map[string]string{work: strings.Replace(cloudsYAML, "region_name: east", "regions: [east, west]", 1)}, nil},
		"OS_PASSWORD beside it":    {"lab", map[string]string{work: passwordless}, session.Env{"OS_PASSWORD": "012345"}},
		"a chosen file": {"lab", map[string]string{"x/c.yml": passwordless, "x/secure.yaml": "clouds: {lab: {auth: {password: '012345'}}}"},
			session.Env{"OS_CLIENT_CONFIG_FILE": "../x/c.yml"}},
		"a profile": {"lab", map[string]string{
			work:                      "clouds: {lab: {profile: p, auth: {username: ops, password: '012345', project_name: shop}}}",
			"work/clouds-public.yaml": "public-clouds: {p: {region_name: east, auth: {auth_url: 'https://keystone.invalid/v3', username: other}}}",
		}, nil},
		"an openrc file": {"", nil, session.Env{
			"OS_AUTH_URL": "https://keystone.invalid/v3\r", "OS_REGION_NAME": "east\r", "OS_USERNAME": "ops", "OS_PASSWORD": "012345",
			"OS_TENANT_NAME": "shop", "OS_USER_DOMAIN_NAME": "Default", "OS_USER_DOMAIN_ID": "default",
		}},
	} {
		env := homeWith(t, c.files)
		for name, value := range c.env {
			env[name] = value
		}
		got, err := findCredentials(stack.OpenStack{Cloud: c.cloud}, env)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		check.Equal(t, name, got.auth, gophercloud.AuthOptions{
			IdentityEndpoint: "https://keystone.invalid/v3", Username: "ops", Password: "012345", DomainID: "default", TenantName: "shop",
			Scope: &gophercloud.AuthScope{ProjectName: "shop", DomainID: "default"}, AllowReauth: true,
		})
		check.Equal(t, name+": the region", got.endpoints.Region, "east")
		check.Equal(t, name+": certificates go unchecked", got.tls.InsecureSkipVerify, false)
	}
}

func TestFaultySettingsNameTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"clouds: {other: {}}":                                                      `has no cloud "lab"`,
		"clouds:\n  lab:\n    auth: hunter2":                                       "malformed at line 3",
		"clouds:\n  lab:\n    auth:\n      password: *hunter2":                     "is malformed",
		"clouds: {lab: {auth: }}":                                                  "no auth_url",
		"clouds: {lab: {auth: {auth_url: 'https://ops:hunter2@k.invalid'}}}":       "with no password in it",
		"clouds: {lab: {auth: {auth_url: 'https://k.invalid', username: a}}}":      "no password",
		cloudsYAML + "    auth_type: v3oidcpassword":                               `with auth_type "v3oidcpassword"`,
		"clouds: {lab: {profile: vendor, auth: {username: a, password: hunter2}}}": `names the profile "vendor"`,
		cloudsYAML + "    cacert: lost.pem":                                        "work/lost.pem",
	} {
		_, err := findCredentials(stack.OpenStack{Cloud: "lab"}, homeWith(t, map[string]string{"work/clouds.yaml": text}))
		if check.Permanent(t, err, want); err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the error quotes a password: %v", err)
		}
	}
}

func TestCertificateFilesAreReadAsUsersSaveThem(t *testing.T) {
	server := httptest.NewTLSServer(nil)
	server.Close()
	key := check.Must(x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey))(t)
	certText := "\ufeff" + string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	env := homeWith(t, map[string]string{
		"work/clouds.yaml": cloudsYAML + "    cacert: ca.pem\n    cert: ~/both.pem\n    interface: internalURL",
		"work/ca.pem":      certText,
		"both.pem":         certText + string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
	})
	t.Setenv("OS_CERT", "/a/file/of/another/shell")
	got := check.Must(findCredentials(stack.OpenStack{Cloud: "lab"}, env))(t)
	check.Must(server.Certificate().Verify(x509.VerifyOptions{Roots: got.tls.RootCAs}))(t)
	check.Equal(t, "client certificates", len(got.tls.Certificates), 1)
	check.Equal(t, "the interface", got.endpoints.Availability, gophercloud.AvailabilityInternal)

	env["OS_KEY"] = filepath.Join(t.TempDir(), "pipe")
	check.NoError(t, syscall.Mkfifo(env["OS_KEY"], 0o600))
	_, err := findCredentials(stack.OpenStack{Cloud: "lab"}, env)
	check.Permanent(t, err, "no program writes to it")
}

// If two projects had the same label, `up` in one shell would join the run of another shell, and give it the wrong project's credentials.
func TestEachProjectHasItsOwnLabel(t *testing.T) {
	label := func(project, password string) string {
		return label(stack.OpenStack{}, session.Env{"OS_AUTH_URL": "https://k.invalid", "OS_PROJECT_NAME": project, "OS_PASSWORD": password})
	}
	check.Equal(t, "two projects share one", label("a", "x") == label("b", "x"), false)
	check.Equal(t, "after a new password", label("a", "y"), label("a", "x"))
}
