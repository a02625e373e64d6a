package openstack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"
	"github.com/gophercloud/gophercloud/v2/pagination"
	"golang.org/x/net/http/httpproxy"

	"github.com/drover-vm/drover/internal/clock"
	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/session"
)

const (
	// Both came with Rocky or earlier. The first has tags and a server group's policy, the second grows an attached volume.
	novaVersion, cinderVersion = "2.64", "3.42"

	// answerTimeout is long enough for Glance to store an image that it has received.
	answerTimeout = 5 * time.Minute
	// quickRetries ride out a blip, even for a command that runs no workflow. Longer troubles fail the step, where the retry is shown.
	quickRetries = 4
	longestPause = 30 * time.Second
	// longestRetryAfter is the most that a step waits when the cloud asks it to. With more, the run fails.
	longestRetryAfter = 10 * time.Minute
	pollInterval      = time.Second
	slowestPoll       = 10 * time.Second
)

// cloud is a login to one project.
type cloud struct {
	// project is the ID in described.
	project               string
	described             provider.Project
	nova, neutron, glance *gophercloud.ServiceClient
	// cinder is nil if the cloud has no volumes.
	cinder            *gophercloud.ServiceClient
	groups, admitting sync.Mutex
	// turns maps a server group to its members' turns.
	turns sync.Map
}

func newTransport(with credentials, env session.Env) *http.Transport {
	proxyFor := (&httpproxy.Config{
		HTTPProxy: cmp.Or(env["HTTP_PROXY"], env["http_proxy"]), HTTPSProxy: cmp.Or(env["HTTPS_PROXY"], env["https_proxy"]),
		NoProxy: cmp.Or(env["NO_PROXY"], env["no_proxy"]),
	}).ProxyFunc()
	return &http.Transport{
		Proxy:           func(r *http.Request) (*url.URL, error) { return proxyFor(r.URL) },
		DialContext:     (&net.Dialer{Timeout: 15 * time.Second}).DialContext,
		TLSClientConfig: with.tls, TLSHandshakeTimeout: 30 * time.Second, ResponseHeaderTimeout: answerTimeout,
		MaxConnsPerHost: 16, MaxIdleConnsPerHost: 16, IdleConnTimeout: 30 * time.Second,
	}
}

func logIn(ctx context.Context, with credentials, transport *http.Transport) (*cloud, error) {
	client, err := openstack.NewClient(with.auth.IdentityEndpoint)
	if err != nil {
		return nil, fault.Permanent("OpenStack's auth_url: %w", err).Try(checkCredentials)
	}
	client.HTTPClient.Transport, client.RetryFunc = transport, retry
	client.UserAgent.Prepend("drover")
	if err := openstack.AuthenticateV3(ctx, client, &with.auth, gophercloud.EndpointOpts{}); err != nil {
		return nil, with.blameProfile(explain(err, "log in to %s", with.auth.IdentityEndpoint))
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
	if err := with.checkProject(project); err != nil {
		return nil, err
	}

	c := &cloud{project: project.ID, described: provider.Project{Cloud: with.cloud, Region: with.endpoints.Region, Name: project.Name, ID: project.ID}}
	for _, service := range []struct {
		name, version string
		client        **gophercloud.ServiceClient
		find          func(*gophercloud.ProviderClient, gophercloud.EndpointOpts) (*gophercloud.ServiceClient, error)
	}{
		{"Nova", novaVersion, &c.nova, openstack.NewComputeV2}, {"Neutron", "", &c.neutron, openstack.NewNetworkV2},
		{"Glance", "", &c.glance, openstack.NewImageV2}, {"Cinder", cinderVersion, &c.cinder, openstack.NewBlockStorageV3},
	} {
		found, err := service.find(client, with.endpoints)
		switch _, unlisted := errors.AsType[*gophercloud.ErrEndpointNotFound](err); {
		case err == nil:
			found.Microversion, *service.client = service.version, found
		case !unlisted:
			return nil, explain(err, "reach %s", service.name)
		case service.client != &c.cinder:
			return nil, fault.Permanent("the cloud lists no %s endpoint of %s in region %q", with.endpoints.Availability, service.name, with.endpoints.Region).
				Try("check the region and the interface against `openstack catalog list`")
		}
	}
	return c, nil
}

// retry repeats a request that the cloud turned away for now. A POST may have had its effect unless the answer is 429.
func retry(ctx context.Context, method, address string, options *gophercloud.RequestOpts, err error, failures uint) error {
	answer, _ := errors.AsType[gophercloud.ErrUnexpectedResponseCode](err)
	repeatable := method != http.MethodPost || isLogin(address)
	unavailable := answer.Actual >= http.StatusBadGateway && answer.Actual <= http.StatusGatewayTimeout
	if failures > quickRetries || options.RawBody != nil || answer.Actual != http.StatusTooManyRequests && (!unavailable || !repeatable) {
		return err
	}
	delay := 250 * time.Millisecond << (failures - 1)
	if delay = max(delay, retryAfter(answer.ResponseHeader)); delay > longestPause {
		return err // the step waits that long, where the user sees it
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

// unbroken is the context for a request that makes something. A run that is cancelled waits for
// its answer, so that nothing appears after the run has ended.
func unbroken(ctx context.Context) context.Context {
	if ctx.Err() != nil {
		return ctx
	}
	return context.WithoutCancel(ctx)
}

// await repeats check until it names nothing to wait for. It asks less often as time passes, since a slow cloud is a busy one.
func await(ctx context.Context, limit time.Duration, check func() (pending string, err error)) error {
	for began := time.Now(); ; {
		pending, err := check()
		if err != nil || pending == "" {
			return err
		}
		if time.Since(began) > limit {
			return fault.Permanent("after %s, %s", limit, pending).Try("run the command again to wait longer")
		}
		if err := clock.Sleep(ctx, min(pollInterval+time.Since(began)/4, slowestPoll)); err != nil {
			return err
		}
	}
}

// all returns every page of a list.
func all[T any](ctx context.Context, what string, pager pagination.Pager, extract func(pagination.Page) ([]T, error)) ([]T, error) {
	var items []T
	err := pager.EachPage(ctx, func(_ context.Context, page pagination.Page) (bool, error) {
		some, err := extract(page)
		items = append(items, some...)
		return true, err
	})
	return items, explain(err, "list %s", what)
}

// ensure returns the one object that find lists, which it first makes if need be. OpenStack has no way to
// repeat a request safely, so an attempt whose answer was lost can leave a twin: all but the first are removed.
func ensure[T any](find func() ([]T, error), create func() error, remove func(T) error) (T, error) {
	var none T
	found, err := find()
	if err == nil && len(found) == 0 {
		if err = create(); err == nil {
			found, err = find()
		}
	}
	if err != nil {
		return none, err
	}
	if len(found) == 0 {
		return none, fmt.Errorf("OpenStack does not yet list the %T that it made", none)
	}
	return found[0], each(found[1:], remove)
}

// each stops at the first error.
func each[T any](items []T, do func(T) error) error {
	for _, item := range items {
		if err := do(item); err != nil {
			return err
		}
	}
	return nil
}

// matching returns the items that match, in a new slice.
func matching[T any](items []T, match func(T) bool) (found []T) {
	for _, item := range items {
		if match(item) {
			found = append(found, item)
		}
	}
	return found
}
