//go:build lab && slow

package openstack

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/applicationcredentials"

	"github.com/drover-vm/drover/internal/session"
	"github.com/drover-vm/drover/test/check"
	lab "github.com/drover-vm/drover/test/openstacktest"
)

func (s fixture) waysToLogIn() {
	ctx, dir, project := s.T.Context(), s.T.TempDir(), s.project
	credential := check.Must(applicationcredentials.Create(ctx, project.Keystone, project.UserID, applicationcredentials.CreateOpts{Name: "drover"}).Extract())(s.T)
	front := httptest.NewUnstartedServer(httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: project.Cloud.Address + ":5000"}))
	front.Config.ErrorLog = log.New(io.Discard, "", 0)
	front.StartTLS()
	defer front.Close()
	for name, text := range map[string]string{
		"ca.pem":      string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw})),
		"secure.yaml": "clouds: {split: {auth: {password: " + lab.Password + "}}}",
		"clouds.yaml": fmt.Sprintf(`
clouds:
  split: {auth: {auth_url: "%[1]s", username: %[2]s, project_name: %[2]s}}
  versionless: {auth: {auth_url: "%[6]s", user_id: %[7]s, username: %[2]s, user_domain_name: Default, password: lab, project_name: %[2]s}}
  application: {auth_type: v3applicationcredential, auth: &app {auth_url: "%[1]s", application_credential_id: %[3]s, application_credential_secret: "%[4]s"}}
  scoped: {auth: {<<: *app, project_name: %[2]s}}
  trusted: {cacert: ca.pem, auth: {<<: *app, auth_url: "%[5]s/v3"}}
  untrusted: {auth: {<<: *app, auth_url: "%[5]s/v3"}}
  elsewhere: {region_name: moon, auth: *app}
  wrong: {auth: {<<: *app, application_credential_secret: hunter2}}
  misnamed: {auth: {<<: *app, project_name: other}}
  foreign: {auth: {<<: *app, project_name: %[2]s, project_domain_name: other}}
  explicit: {auth_type: password, auth: {<<: *app, application_credential_secret: hunter2, username: %[2]s, password: lab, project_name: %[2]s}}
  federated: {auth_type: v3oidcpassword, auth: {auth_url: "%[1]s", username: %[2]s, password: hunter2, project_name: %[2]s}}
  needless: {profile: vendor, auth: *app}
  needed: {profile: vendor, auth: {auth_url: "%[1]s", username: %[2]s, password: hunter2, project_name: %[2]s}}
  nameless: {auth: {auth_url: "%[1]s", password: hunter2}}
`, project.Cloud.AuthURL(), project.Name, credential.ID, credential.Secret, front.URL, strings.TrimSuffix(project.Cloud.AuthURL(), "/v3"), project.UserID),
	} {
		s.Must(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	for cloud, refusal := range map[string]string{
		"split": "", "versionless": "", "application": "", "scoped": "", "trusted": "",
		"untrusted": "certificate signed by unknown authority", "elsewhere": `in region "moon"`, "wrong": "401 Unauthorized", "nameless": "Username",
		"misnamed": "name project other, but the login is for project " + project.Name, "foreign": "of domain other", "explicit": "",
		"federated": `auth_type "v3oidcpassword"`, "needless": "", "needed": `names the profile "vendor"`,
	} {
		p, err := connect(s.T, cloud, session.Env{"PWD": dir, "HOME": dir})
		if err == nil {
			_, err = p.List(ctx)
		}
		if refusal != "" {
			check.Permanent(s.T, err, refusal)
		}
		if err != nil && (refusal == "" || strings.Contains(err.Error(), "hunter2")) {
			s.T.Errorf("cloud %s: %v", cloud, err)
		}
	}
}

// Partway through the test, the proxy starts to replace the first token with an invalid one. The real services then respond as
// they do to an expired token.
func (s fixture) tokenIsRenewed() {
	var first atomic.Pointer[string]
	var expired atomic.Bool
	var logins atomic.Int32
	s.proxy.Intercept(func(w http.ResponseWriter, r *http.Request, cloud http.Handler) {
		if token := r.Header.Get("X-Auth-Token"); token != "" {
			first.CompareAndSwap(nil, &token)
			if expired.Load() && token == *first.Load() {
				r.Header.Set("X-Auth-Token", "expired")
			}
		} else if isLogin(r.URL.Path) {
			logins.Add(1)
		}
		cloud.ServeHTTP(w, r)
	})
	s.WantObjects()
	expired.Store(true)
	s.WantObjects()
	check.Equal(s.T, "logins", logins.Load(), 2)
}
