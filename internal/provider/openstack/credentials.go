package openstack

import (
	"cmp"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/config/clouds"
	"go.yaml.in/yaml/v3"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/session"
	"github.com/drover-vm/drover/internal/textfile"
	"github.com/drover-vm/drover/stack"
)

const checkCredentials = "check the cloud's entry in clouds.yaml, or the OS_* variables"

// credentials are what a login needs.
type credentials struct {
	auth      gophercloud.AuthOptions
	endpoints gophercloud.EndpointOpts
	tls       *tls.Config
	// cloud is the name of the entry in clouds.yaml. If no entry is used, it is Keystone's host name.
	cloud string
	// named lists every project that the settings name. The token must match all of them.
	named []namedProject
	// missingProfile is set if the entry names a profile that is not in clouds-public.yaml.
	missingProfile string
}

// label returns a name that is different for each project. The cloud's name is not enough: it may be empty, and the same name
// can mean different projects in different shells and folders.
func label(target stack.OpenStack, env session.Env) string {
	c, _ := settings(target, env) // the login reports any error later
	auth := c.AuthInfo
	project := cmp.Or(auth.ProjectID, auth.ProjectName, auth.ApplicationCredentialID, auth.ApplicationCredentialName)
	sum := sha256.Sum256([]byte(strings.Join([]string{auth.AuthURL, c.RegionName, project}, "\n")))
	return fmt.Sprintf("%s-%x", cmp.Or(target.Cloud, "openstack"), sum[:4])
}

// findCredentials reads the OpenStack settings. It uses env, never the process's own variables or working folder, because one
// engine runs the commands of many shells.
func findCredentials(target stack.OpenStack, env session.Env) (credentials, error) {
	c, err := settings(target, env)
	if err != nil {
		return credentials{}, err
	}
	entry := cmp.Or(target.Cloud, env["OS_CLOUD"])
	out := credentials{cloud: entry, missingProfile: c.Profile, named: []namedProject{projectOf(c.AuthInfo)}}
	if target.Cloud == "" && entry != "" {
		// The shell may have both OS_CLOUD and the variables of an openrc file, and either may be stale. So the login must match both.
		out.named = append(out.named, projectOf(fromVariables(env).AuthInfo))
	}
	if err := normalizeAuth(c.AuthInfo, c.AuthType); err != nil {
		return credentials{}, out.explainMissingProfile(err)
	}
	if address, err := url.Parse(c.AuthInfo.AuthURL); err == nil {
		out.cloud = cmp.Or(out.cloud, address.Hostname())
	}
	out.auth, out.endpoints = authOptions(c.AuthInfo), endpointOptions(c)
	if out.tls, err = tlsSettings(c, env); err != nil {
		return out, fault.Permanent("OpenStack's settings: %w", err).Try(checkCredentials)
	}
	return out, nil
}

// settings reads the cloud's settings from clouds.yaml or the OS_* variables. The result's AuthInfo is never nil, even with an error.
func settings(target stack.OpenStack, env session.Env) (clouds.Cloud, error) {
	c, err := fromVariables(env), error(nil)
	if name := cmp.Or(target.Cloud, env["OS_CLOUD"]); name != "" {
		c, err = fromFiles(name, env)
		// Horizon's clouds.yaml leaves the password out.
		c.AuthInfo.Password = cmp.Or(c.AuthInfo.Password, env["OS_PASSWORD"])
	}
	c.RegionName = cmp.Or(target.Region, c.RegionName, env["OS_REGION_NAME"])
	if c.RegionName == "" && len(c.Regions) > 0 {
		c.RegionName = c.Regions[0].Name
	}
	c.CACertFile = cmp.Or(c.CACertFile, env["OS_CACERT"], env["SSL_CERT_FILE"])
	c.ClientCertFile, c.ClientKeyFile = cmp.Or(c.ClientCertFile, env["OS_CERT"]), cmp.Or(c.ClientKeyFile, env["OS_KEY"])
	return c, err
}

func fromVariables(env session.Env) clouds.Cloud {
	get := func(name string) string { return strings.TrimSuffix(env["OS_"+name], "\r") } // an openrc file saved on Windows
	return clouds.Cloud{
		AuthType: clouds.AuthType(get("AUTH_TYPE")), RegionName: get("REGION_NAME"), Interface: cmp.Or(get("INTERFACE"), get("ENDPOINT_TYPE")),
		CACertFile: get("CACERT"), ClientCertFile: get("CERT"), ClientKeyFile: get("KEY"),
		Verify: new(!slices.Contains([]string{"true", "1", "yes"}, strings.ToLower(get("INSECURE")))),
		AuthInfo: &clouds.AuthInfo{
			AuthURL: get("AUTH_URL"), Token: get("TOKEN"), Username: get("USERNAME"), UserID: get("USER_ID"), Password: get("PASSWORD"),
			ProjectID: cmp.Or(get("PROJECT_ID"), get("TENANT_ID")), ProjectName: cmp.Or(get("PROJECT_NAME"), get("TENANT_NAME")),
			UserDomainID: get("USER_DOMAIN_ID"), UserDomainName: get("USER_DOMAIN_NAME"),
			ProjectDomainID: get("PROJECT_DOMAIN_ID"), ProjectDomainName: get("PROJECT_DOMAIN_NAME"),
			DomainID: get("DOMAIN_ID"), DomainName: get("DOMAIN_NAME"), DefaultDomain: get("DEFAULT_DOMAIN"),
			ApplicationCredentialID: get("APPLICATION_CREDENTIAL_ID"), ApplicationCredentialName: get("APPLICATION_CREDENTIAL_NAME"),
			ApplicationCredentialSecret: get("APPLICATION_CREDENTIAL_SECRET"),
		},
	}
}

// fromFiles merges a cloud's settings: secure.yaml overrides clouds.yaml, which overrides the profile in clouds-public.yaml.
// The result's Profile is set only if that profile was not found.
func fromFiles(name string, env session.Env) (clouds.Cloud, error) {
	merged := clouds.Cloud{AuthInfo: &clouds.AuthInfo{}}
	main, mainErr := readSettings(env, "clouds.yaml", env["OS_CLIENT_CONFIG_FILE"])
	secure, secureErr := readSettings(env, "secure.yaml", env["OS_CLIENT_SECURE_FILE"])
	public, publicErr := readSettings(env, "clouds-public.yaml", "")
	if err := errors.Join(mainErr, secureErr, publicErr); err != nil {
		return merged, err
	}
	if main.path == "" {
		return merged, fault.Permanent("there is no clouds.yaml in the working folder, ~/.config/openstack or /etc/openstack").
			Try("put it there, or name it in OS_CLIENT_CONFIG_FILE")
	}
	own, found := main.Clouds[name]
	if !found {
		return merged, fault.Permanent("%s has no cloud %q", main.path, name).
			Try("its clouds are: %s", strings.Join(slices.Sorted(maps.Keys(main.Clouds)), ", "))
	}
	var c clouds.Cloud
	_ = own.Decode(&c) // only to read the profile's name: the loop below reports any error
	profile := cmp.Or(c.Profile, c.Cloud)
	for _, layer := range []struct {
		path  string
		entry yaml.Node
	}{{public.path, public.Public[profile]}, {main.path, own}, {secure.path, secure.Clouds[name]}} {
		if layer.entry.IsZero() {
			continue
		}
		err := layer.entry.Decode(&merged)
		if merged.AuthInfo = cmp.Or(merged.AuthInfo, &clouds.AuthInfo{}); err != nil {
			return merged, malformed(layer.path, err)
		}
	}
	merged.Profile, merged.Cloud = "", ""
	if _, found := public.Public[profile]; !found {
		merged.Profile = profile
	}
	return merged, nil
}

type settingsFile struct {
	path   string
	Clouds map[string]yaml.Node `yaml:"clouds"`
	Public map[string]yaml.Node `yaml:"public-clouds"`
}

// readSettings reads the file at the path chosen. If chosen is empty, it reads the first file with that name in OpenStack's
// usual folders, and it is no error if there is none.
func readSettings(env session.Env, name, chosen string) (settingsFile, error) {
	paths := []string{chosen}
	if chosen == "" {
		paths = []string{name, filepath.Join(cmp.Or(env["XDG_CONFIG_HOME"], "~/.config"), "openstack", name), filepath.Join("/etc/openstack", name)}
		if main := env["OS_CLIENT_CONFIG_FILE"]; main != "" {
			paths = slices.Insert(paths, 0, filepath.Join(filepath.Dir(main), name))
		}
	}
	for _, path := range paths {
		file := settingsFile{path: resolve(env, path)}
		text, err := textfile.ReadSettings(file.path)
		if chosen == "" && errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return file, fault.Permanent("read OpenStack's settings: %w", err)
		}
		if err := yaml.Unmarshal(text, &file); err != nil {
			return file, malformed(file.path, err)
		}
		return file, nil
	}
	return settingsFile{}, nil
}

var lineNumber = regexp.MustCompile(`line \d+`)

// malformed reports only the line number of a YAML error, because the error's text may quote a password.
func malformed(path string, err error) error {
	return fault.Permanent("%s is malformed at %s", path, cmp.Or(lineNumber.FindString(err.Error()), "some line")).
		Try("check its indentation, and quote any value that starts with a symbol")
}

func resolve(env session.Env, path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return filepath.Join(env["HOME"], rest)
	}
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(env["PWD"], path)
}
