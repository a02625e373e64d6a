package openstack

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/config/clouds"

	"github.com/drover-vm/drover/internal/session"
	"github.com/drover-vm/drover/internal/textfile"
)

// This file turns a cloud's settings into gophercloud's options. It does not use clouds.Parse, which reads the process's own
// variables, refuses a certificate with a byte-order mark, and waits forever on a pipe.

// authOptions expects settings that normalizeAuth has checked.
func authOptions(auth *clouds.AuthInfo) gophercloud.AuthOptions {
	options := gophercloud.AuthOptions{
		IdentityEndpoint: auth.AuthURL, Username: auth.Username, UserID: auth.UserID, Password: auth.Password,
		DomainID: auth.UserDomainID, DomainName: auth.UserDomainName, TenantID: auth.ProjectID, TenantName: auth.ProjectName,
		TokenID: auth.Token, AllowReauth: auth.Token == "",
		ApplicationCredentialID: auth.ApplicationCredentialID, ApplicationCredentialName: auth.ApplicationCredentialName,
		ApplicationCredentialSecret: auth.ApplicationCredentialSecret,
	}
	switch {
	case auth.TrustID != "":
		options.Scope = &gophercloud.AuthScope{TrustID: auth.TrustID}
	case auth.SystemScope != "":
		options.Scope = &gophercloud.AuthScope{System: true}
	case auth.ProjectID != "":
		options.Scope = &gophercloud.AuthScope{ProjectID: auth.ProjectID}
	case auth.ProjectName != "":
		options.Scope = &gophercloud.AuthScope{ProjectName: auth.ProjectName, DomainID: auth.ProjectDomainID, DomainName: auth.ProjectDomainName}
	}
	return options
}

func endpointOptions(c clouds.Cloud) gophercloud.EndpointOpts {
	kind := gophercloud.Availability(strings.TrimSuffix(cmp.Or(c.EndpointType, c.Interface), "URL"))
	if kind != gophercloud.AvailabilityInternal && kind != gophercloud.AvailabilityAdmin {
		kind = gophercloud.AvailabilityPublic
	}
	return gophercloud.EndpointOpts{Region: c.RegionName, Availability: kind}
}

func tlsSettings(c clouds.Cloud, env session.Env) (*tls.Config, error) {
	config := &tls.Config{InsecureSkipVerify: c.Verify != nil && !*c.Verify}
	if path := resolve(env, c.CACertFile); path != "" {
		text, err := textfile.ReadPEM(path)
		if err != nil {
			return nil, err
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(text) {
			return nil, fmt.Errorf("%s has no certificate in PEM format", path)
		}
	}
	certPath, keyPath := resolve(env, c.ClientCertFile), resolve(env, c.ClientKeyFile)
	if certPath+keyPath == "" {
		return config, nil
	}
	if certPath == "" {
		return nil, errors.New("there is a client key, but no client certificate: set cert in clouds.yaml, or OS_CERT")
	}
	cert, certErr := textfile.ReadPEM(certPath)
	key, keyErr := textfile.ReadPEM(cmp.Or(keyPath, certPath)) // One file may hold both.
	if err := cmp.Or(certErr, keyErr); err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return nil, fmt.Errorf("the client certificate %s: %w", certPath, err)
	}
	config.Certificates = []tls.Certificate{pair}
	return config, nil
}
