package engine

import (
	"crypto/tls"
	"maps"

	"go.temporal.io/sdk/contrib/envconfig"
)

// Upstream says how a web UI reaches Temporal.
type Upstream struct {
	Address, Namespace string
	// TLS is nil for a server that has none.
	TLS *tls.Config
	// Headers are sent with every call. They may hold an API key.
	Headers map[string]string
}

// SharedUpstream returns the settings for connecting to the shared server, with this user's own certificate or API key.
func (c *Connection) SharedUpstream() (Upstream, error) {
	profile, err := envconfig.LoadClientConfigProfile(envconfig.LoadClientConfigProfileOptions{})
	if err != nil {
		return Upstream{}, err
	}
	options, err := profile.ToClientOptions(envconfig.ToClientOptionsRequest{})
	headers := map[string]string{"temporal-namespace": c.Namespace}
	if profile.APIKey != "" {
		headers["authorization"] = "Bearer " + profile.APIKey
	}
	maps.Copy(headers, profile.GRPCMeta)
	return Upstream{Address: profile.Address, Namespace: c.Namespace, TLS: options.ConnectionOptions.TLS, Headers: headers}, err
}
