package openstack

// This file chooses how to log in, and checks that the login is for the expected project.

import (
	"cmp"
	"net/url"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/config/clouds"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"

	"github.com/drover-vm/drover/internal/fault"
)

// dropOtherSecrets removes the secrets of other login methods, which an earlier openrc file may have left in the shell. If the
// chosen method has no secret, the others are kept, so that one of them can be used.
func dropOtherSecrets(method clouds.AuthType, auth *clouds.AuthInfo) error {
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
		return fault.Permanent("Drover cannot log in to OpenStack with auth_type %q: it supports password, token and v3applicationcredential", method).
			Try("make an application credential with `openstack application credential create drover`, and use that")
	}
	if auth.ApplicationCredentialSecret == "" {
		auth.ApplicationCredentialID, auth.ApplicationCredentialName = "", ""
	}
	return nil
}

// normalizeAuth reduces auth to one way of logging in. Settings often give both a name and an ID, which gophercloud refuses.
func normalizeAuth(auth *clouds.AuthInfo, method clouds.AuthType) error {
	if err := dropOtherSecrets(method, auth); err != nil {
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
		// An application credential belongs to one project, and Keystone refuses a login that also gives a scope.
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

// differsFrom returns "" if n is the token's project. Otherwise it returns a description of n, for an error message. Keystone
// ignores the case of names.
func (n namedProject) differsFrom(token *tokens.Project) string {
	other := func(named, actual string) bool { return named != "" && !strings.EqualFold(named, actual) }
	switch {
	case other(n.name, token.Name):
		return n.name
	case other(n.id, token.ID):
		return n.id
	case n.id != "" || n.name == "": // the domain matters only if the project is given by name alone
		return ""
	case other(n.domainID, token.Domain.ID), n.domainID == "" && other(n.domainName, token.Domain.Name):
		return n.name + " of domain " + cmp.Or(n.domainID, n.domainName)
	}
	return ""
}

// checkProject returns an error if the token is not for the project that the settings name. This can happen because an
// application credential always logs in to its own project, whatever the settings say.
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

// explainMissingProfile adds a likely cause to a permanent login error, if the cloud's entry names a profile that was not found.
func (c credentials) explainMissingProfile(err error) error {
	if c.missingProfile == "" || !fault.IsPermanent(err) {
		return err
	}
	return fault.Permanent("cloud %s names the profile %q, which is not in clouds-public.yaml; without it: %w", c.cloud, c.missingProfile, err).
		Try("Drover has no built-in profiles: copy the profile's auth_url and other settings into the cloud's entry in clouds.yaml")
}
