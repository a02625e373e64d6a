package openstack

import (
	"context"
	"errors"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"

	"github.com/drover-vm/drover/internal/clock"
	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/session"
)

const (
	// OpenStack Rocky has both microversions. Nova's is needed for tags and a server group's policy, and Cinder's for growing an
	// attached volume.
	novaVersion, cinderVersion = "2.64", "3.42"

	// responseTimeout is long enough for Glance to store an image that it has received.
	responseTimeout = 5 * time.Minute
	// quickRetries is how often the HTTP client itself retries a request. This covers a brief outage, even for a command that runs
	// no workflow. A longer outage fails the step, so that the user sees the step being retried.
	quickRetries       = 4
	maxQuickRetryDelay = 30 * time.Second
	// maxRetryAfter is the longest Retry-After that a step waits for. If the cloud asks for more, the run fails.
	maxRetryAfter   = 10 * time.Minute
	pollInterval    = time.Second
	maxPollInterval = 10 * time.Second
)

// cloud holds the API clients of one login to one project.
type cloud struct {
	project               provider.Project
	nova, neutron, glance *gophercloud.ServiceClient
	// cinder is nil if the cloud has no volume service.
	cinder *gophercloud.ServiceClient
	// serverGroupsMu is held while creating a server group, and rulesMu while adding a machine's security group rules.
	serverGroupsMu, rulesMu sync.Mutex
	// semaphores maps a server group to its groupSemaphores.
	semaphores sync.Map
}

func newTransport(creds credentials, env session.Env) *http.Transport {
	return &http.Transport{
		Proxy:           env.Proxy(),
		DialContext:     (&net.Dialer{Timeout: 15 * time.Second}).DialContext,
		TLSClientConfig: creds.tls, TLSHandshakeTimeout: 30 * time.Second, ResponseHeaderTimeout: responseTimeout,
		MaxConnsPerHost: 16, MaxIdleConnsPerHost: 16, IdleConnTimeout: 30 * time.Second,
	}
}

func logIn(ctx context.Context, creds credentials, transport *http.Transport) (*cloud, error) {
	client, err := openstack.NewClient(creds.auth.IdentityEndpoint)
	if err != nil {
		return nil, fault.Permanent("OpenStack's auth_url: %w", err).Try(checkCredentials)
	}
	client.HTTPClient.Transport, client.RetryFunc = transport, retry
	client.UserAgent.Prepend("drover")
	if err := openstack.AuthenticateV3(ctx, client, &creds.auth, gophercloud.EndpointOpts{}); err != nil {
		return nil, creds.explainMissingProfile(explain(err, "log in to %s", creds.auth.IdentityEndpoint))
	}
	var project *tokens.Project
	if token, ok := client.GetAuthResult().(interface {
		ExtractProject() (*tokens.Project, error)
	}); ok {
		project, _ = token.ExtractProject()
	}
	if project == nil {
		return nil, fault.Permanent("the login to OpenStack is for no project").Try("set project_name in clouds.yaml, or OS_PROJECT_NAME")
	}
	if err := creds.checkProject(project); err != nil {
		return nil, err
	}

	c := &cloud{project: provider.Project{Cloud: creds.cloud, Region: creds.endpoints.Region, Name: project.Name, ID: project.ID}}
	for _, service := range []struct {
		name, version string
		client        **gophercloud.ServiceClient
		find          func(*gophercloud.ProviderClient, gophercloud.EndpointOpts) (*gophercloud.ServiceClient, error)
	}{
		{"Nova", novaVersion, &c.nova, openstack.NewComputeV2}, {"Neutron", "", &c.neutron, openstack.NewNetworkV2},
		{"Glance", "", &c.glance, openstack.NewImageV2}, {"Cinder", cinderVersion, &c.cinder, openstack.NewBlockStorageV3},
	} {
		found, err := service.find(client, creds.endpoints)
		switch _, unlisted := errors.AsType[*gophercloud.ErrEndpointNotFound](err); {
		case err == nil:
			found.Microversion, *service.client = service.version, found
		case !unlisted:
			return nil, explain(err, "reach %s", service.name)
		case service.client != &c.cinder:
			return nil, fault.Permanent("the cloud lists no %s endpoint of %s in region %q", creds.endpoints.Availability, service.name, creds.endpoints.Region).
				Try("check the region and the interface against `openstack catalog list`")
		}
	}
	return c, nil
}

// retry is gophercloud's RetryFunc: it returns nil to repeat a request that failed with 429, 502, 503 or 504. A POST other than
// a login is repeated only after 429, because after the other statuses it may already have taken effect.
func retry(ctx context.Context, method, address string, options *gophercloud.RequestOpts, err error, failures uint) error {
	response, _ := errors.AsType[gophercloud.ErrUnexpectedResponseCode](err)
	repeatable := method != http.MethodPost || isLogin(address)
	unavailable := response.Actual >= http.StatusBadGateway && response.Actual <= http.StatusGatewayTimeout
	if failures > quickRetries || options.RawBody != nil || response.Actual != http.StatusTooManyRequests && (!unavailable || !repeatable) {
		return err
	}
	delay := 250 * time.Millisecond << (failures - 1)
	if delay = max(delay, retryAfter(response.ResponseHeader)); delay > maxQuickRetryDelay {
		return err // the step does this wait instead, so that the user sees it
	}
	return clock.Sleep(ctx, delay)
}

// retryAfter reads the header Retry-After, which holds either seconds or a date. It returns 0 if there is none.
func retryAfter(header http.Header) time.Duration {
	text := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(text, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	until, err := http.ParseTime(text)
	if err != nil {
		return 0
	}
	now, err := http.ParseTime(header.Get("Date")) // the server's clock may differ from this one
	if err != nil {
		now = time.Now()
	}
	return max(0, until.Sub(now))
}
