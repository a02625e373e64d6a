package openstack

// This file decides how to log in, and checks whom the login is for.

import (
	"cmp"
	"net/url"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/config/clouds"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"

	"github.com/drover-vm/drover/internal/fault"
)

// keepSecretOf removes the secrets of other methods, which an earlier openrc file may have left in the shell.
// If the method's own secret is missing, any other serves.
func keepSecretOf(method clouds.AuthType, auth *clouds.AuthInfo) error {
	switch clouds.AuthType(strings.ToLower(string(method))) {
	case "", clouds.AuthV3ApplicationCredential:
	case clouds.AuthPassword, clouds.AuthV2Password, clouds.AuthV3Password:
		if auth.Password != "" {
			auth.ApplicationCredentialSecret = ""
		}
	case clouds.AuthToken, clouds.AuthV2Token, clouds.AuthV3Token:
		if auth.Token != "" {
			auth.ApplicationCredentialSecret, auth.Password = "", ""
		}
	default:
		return fault.Permanent("Drover cannot log in to OpenStack with auth_type %q: it has password, token and v3applicationcredential", method).
			Try("make an application credential with `openstack application credential create drover`, and use that")
	}
	if auth.ApplicationCredentialSecret == "" {
		auth.ApplicationCredentialID, auth.ApplicationCredentialName = "", ""
	}
	return nil
}

// complete reduces auth to one way of logging in. Settings often give both a name and an ID, which gophercloud refuses.
func complete(auth *clouds.AuthInfo, method clouds.AuthType) error {
	if err := keepSecretOf(method, auth); err != nil {
		return err
	}
	if auth.AuthURL == "" {
		return fault.Permanent("nothing says where OpenStack is: there is no auth_url or OS_AUTH_URL").
			Try("set openstack.cloud or OS_CLOUD to an entry of clouds.yaml, or source the project's openrc file")
	}
	if u, err := url.Parse(auth.AuthURL); err != nil || u.Host == "" || u.User != nil || u.Scheme != "http" && u.Scheme != "https" {
		return fault.Permanent("OpenStack's auth_url must be an http or https URL with no password in it").Try(checkCredentials)
	}
	for _, domain := range [][2]*string{{&auth.UserDomainID, &auth.UserDomainName}, {&auth.ProjectDomainID, &auth.ProjectDomainName}} {
		id, name := domain[0], domain[1]
		if *id+*name == "" {
			*id, *name = auth.DomainID, auth.DomainName
		}
		if *id != "" || *name == "" {
			*id, *name = cmp.Or(*id, auth.DefaultDomain, "default"), ""
		}
	}
	auth.DomainID, auth.DomainName = "", ""
	if auth.UserID != "" {
		auth.Username, auth.UserDomainID, auth.UserDomainName = "", "", ""
	}
	switch {
	case auth.ApplicationCredentialSecret != "":
		// It is bound to its project, and Keystone refuses a scope beside it.
		auth.Password, auth.Token, auth.ProjectID, auth.ProjectName = "", "", "", ""
	case auth.Password != "":
		auth.Token = ""
	case auth.Token != "":
		auth.Username, auth.UserID, auth.UserDomainID, auth.UserDomainName = "", "", "", ""
	default:
		return fault.Permanent("OpenStack's settings have no password, application credential secret or token").
			Try("add one to clouds.yaml or secure.yaml, or set OS_PASSWORD")
	}
	return nil
}

// namedProject is a project as the settings name it. Each field may be empty.
type namedProject struct{ id, name, domainID, domainName string }

func projectOf(auth *clouds.AuthInfo) namedProject {
	return namedProject{auth.ProjectID, auth.ProjectName, auth.ProjectDomainID, auth.ProjectDomainName}
}

// differsFrom describes the named project if it is not the token's, and else returns "". Keystone ignores the case of names.
func (n namedProject) differsFrom(token *tokens.Project) string {
	other := func(named, actual string) bool { return named != "" && !strings.EqualFold(named, actual) }
	switch {
	case other(n.name, token.Name):
		return n.name
	case other(n.id, token.ID):
		return n.id
	case n.id != "" || n.name == "": // only a name needs its domain
		return ""
	case other(n.domainID, token.Domain.ID), n.domainID == "" && other(n.domainName, token.Domain.Name):
		return n.name + " of domain " + cmp.Or(n.domainID, n.domainName)
	}
	return ""
}

// checkProject refuses a token for another project than the settings name. An application credential is bound to its own, whatever they say.
func (c credentials) checkProject(token *tokens.Project) error {
	for _, named := range c.named {
		other := named.differsFrom(token)
		if other == "" {
			continue
		}
		remedy := "the OS_* variables may come from two openrc files, or disagree with OS_CLOUD: start a new shell and source only one, or correct the project in clouds.yaml"
		if c.auth.ApplicationCredentialSecret != "" {
			remedy = "an application credential works only in its own project: unset OS_AUTH_TYPE and OS_APPLICATION_CREDENTIAL_*, or name that project"
		}
		return fault.Permanent("OpenStack's settings name project %s, but the login is for project %s (%s)", other, token.Name, token.ID).Try("%s", remedy)
	}
	return nil
}

// blameProfile explains a failed login by the settings that a missing profile would have given.
func (c credentials) blameProfile(err error) error {
	if c.lostProfile == "" || !fault.IsPermanent(err) {
		return err
	}
	return fault.Permanent("cloud %s names the profile %q, which is not in clouds-public.yaml; without it: %w", c.cloud, c.lostProfile, err).
		Try("Drover has no built-in profiles: copy the profile's auth_url and other settings into the cloud's entry in clouds.yaml")
}
