package openstacktest

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/projects"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/roles"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/users"

	"github.com/drover-vm/drover/test/check"
)

// Clients are the API clients of one logged-in user.
type Clients struct {
	Keystone, Nova, Neutron, Glance, Cinder *gophercloud.ServiceClient
}

// Project is an empty project, and a user of the same name who is an ordinary member of it.
type Project struct {
	*Clients
	Cloud            *Cloud
	ID, UserID, Name string
}

func (c *Cloud) logIn(t testing.TB, name string) *Clients {
	t.Helper()
	client := check.Must(openstack.AuthenticatedClient(context.Background(), gophercloud.AuthOptions{
		IdentityEndpoint: c.AuthURL(), Username: name, Password: Password, TenantName: name, DomainID: "default",
	}))(t)
	var where gophercloud.EndpointOpts
	clients := &Clients{
		Keystone: check.Must(openstack.NewIdentityV3(client, where))(t), Nova: check.Must(openstack.NewComputeV2(client, where))(t),
		Neutron: check.Must(openstack.NewNetworkV2(client, where))(t), Glance: check.Must(openstack.NewImageV2(client, where))(t),
		Cinder: check.Must(openstack.NewBlockStorageV3(client, where))(t),
	}
	clients.Nova.Microversion = "2.64"
	return clients
}

// NewProject makes a project.
func (c *Cloud) NewProject(t testing.TB) *Project {
	t.Helper()
	ctx, keystone, name := context.Background(), c.Admin.Keystone, strings.ToLower(rand.Text()[:10])
	project := check.Must(projects.Create(ctx, keystone, projects.CreateOpts{Name: name, DomainID: "default"}).Extract())(t)
	user := check.Must(users.Create(ctx, keystone, users.CreateOpts{Name: name, DomainID: "default", Password: Password}).Extract())(t)
	member := c.Admin.Named(t, "roles", "member")
	check.NoError(t, roles.Assign(ctx, keystone, member.ID, roles.AssignOpts{UserID: user.ID, ProjectID: project.ID}).ExtractErr())
	return &Project{Clients: c.logIn(t, name), Cloud: c, ID: project.ID, UserID: user.ID, Name: name}
}

// ForbidDownloads gives the project's user a role that the lab's Glance does not allow to download images. It takes effect at
// the next login.
func (p *Project) ForbidDownloads(t testing.TB) {
	t.Helper()
	ctx, admin := context.Background(), p.Cloud.Admin
	if !slices.ContainsFunc(admin.List(t, "roles"), func(o Object) bool { return o.Name == "no-download" }) {
		check.NoError(t, roles.Create(ctx, admin.Keystone, roles.CreateOpts{Name: "no-download"}).Err)
	}
	check.NoError(t, roles.Assign(ctx, admin.Keystone, admin.Named(t, "roles", "no-download").ID, roles.AssignOpts{UserID: p.UserID, ProjectID: p.ID}).ExtractErr())
}

// Env returns the variables of the project's openrc file.
func (p *Project) Env() map[string]string {
	return map[string]string{
		"OS_AUTH_URL": p.Cloud.AuthURL(), "OS_REGION_NAME": "lab", "OS_USERNAME": p.Name, "OS_PASSWORD": Password,
		"OS_PROJECT_ID": p.ID, "OS_PROJECT_NAME": p.Name, "OS_USER_DOMAIN_NAME": "Default", "OS_PROJECT_DOMAIN_ID": "default",
	}
}

// Object is any kind of OpenStack object, with the fields that tests check.
type Object struct {
	ID, Name, Status string
	// Device is set for a port. Port and Address are set for a floating IP.
	Device  string `json:"device_id"`
	Port    string `json:"port_id"`
	Address string `json:"floating_ip_address"`
	// Host is a hash of a server's hypervisor.
	Host    string `json:"hostId"`
	Members []string
}

// List reads every page of one kind of object. It shares no code with Drover, so that it can reveal a bug in Drover's paging.
func (c *Clients) List(t testing.TB, kind string) (all []Object) {
	t.Helper()
	client, path, key := c.Neutron, kind+"?", kind
	switch kind {
	case "roles":
		client = c.Keystone
	case "servers", "flavors":
		client, path = c.Nova, kind+"/detail?"
	case "server_groups":
		client, path = c.Nova, "os-server-groups?"
	case "security_groups":
		path = "security-groups?"
	case "backups", "snapshots":
		client, path = c.Cinder, kind+"/detail?"
	case "volumes":
		client, path = c.Cinder, "volumes/detail?"
	case "images":
		client = c.Glance
	case "hidden images":
		client, path, key = c.Glance, "images?os_hidden=true&", "images"
	}
	for page := ""; ; {
		var body map[string]json.RawMessage
		var objects []Object
		_, err := client.Get(context.Background(), client.ServiceURL(path+page), &body, nil) //nolint:bodyclose // gophercloud closes a body that it decodes
		if page != "" && (gophercloud.ResponseCodeIs(err, http.StatusNotFound) || gophercloud.ResponseCodeIs(err, http.StatusBadRequest)) {
			all, page = nil, "" // the marker was deleted after the previous page, so start again
			continue
		}
		check.NoError(t, err)
		check.NoError(t, json.Unmarshal(body[key], &objects))
		if all = append(all, objects...); len(objects) == 0 || kind == "roles" {
			// Nova can list a server on two pages while it moves that server into a cell.
			return slices.CompactFunc(all, func(a, b Object) bool { return a.ID == b.ID })
		}
		if page = "limit=100&marker=" + all[len(all)-1].ID; kind == "server_groups" {
			page = fmt.Sprint("offset=", len(all))
		}
	}
}

// Named returns the only object of that kind and name.
func (c *Clients) Named(t testing.TB, kind, name string) Object {
	t.Helper()
	found := slices.DeleteFunc(c.List(t, kind), func(o Object) bool { return o.Name != name })
	if len(found) != 1 {
		t.Fatalf("%d %s are named %s", len(found), kind, name)
	}
	return found[0]
}

// Await waits until the only object of that kind and name has the status.
func (c *Clients) Await(t testing.TB, kind, name, status string) Object {
	t.Helper()
	for deadline := time.Now().Add(5 * time.Minute); ; time.Sleep(time.Second) {
		o := c.Named(t, kind, name)
		if o.Status == status {
			return o
		}
		if time.Now().After(deadline) || strings.EqualFold(o.Status, "error") {
			t.Fatalf("%s of the %s is %s, not %s", name, kind, o.Status, status)
		}
	}
}

// Objects lists all that the project holds, sorted, each as its kind, name and status.
func (p *Project) Objects(t testing.TB) []string {
	t.Helper()
	var all []string
	for _, kind := range []string{"servers", "server_groups", "volumes", "images", "hidden images", "networks", "subnets", "routers", "ports", "floatingips", "security_groups"} {
		for _, o := range p.List(t, kind) {
			if o.Name == External || kind == "security_groups" && o.Name == "default" {
				continue
			}
			line := kind + ": " + o.Name
			if kind == "servers" || kind == "volumes" {
				line += " " + o.Status
			}
			if o.Device+o.Port != "" {
				line += " (bound)"
			}
			all = append(all, line)
		}
	}
	slices.Sort(all)
	return all
}

// Environ returns the variables as NAME=value strings, for exec.Cmd.
func Environ(env map[string]string) (list []string) {
	for _, name := range slices.Sorted(maps.Keys(env)) {
		list = append(list, name+"="+env[name])
	}
	return list
}
