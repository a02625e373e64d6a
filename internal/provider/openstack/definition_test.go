package openstack

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/test/check"
)

func TestADefinitionHasNeitherUserDataNorPassword(t *testing.T) {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /servers/a", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"server": {"id": "a", "image": {"id": "b"}, "adminPass": "secret", "OS-EXT-SRV-ATTR:user_data": "c2VjcmV0"}}`)
	})
	nova := httptest.NewServer(routes)
	defer nova.Close()
	c := &cloud{nova: &gophercloud.ServiceClient{ProviderClient: &gophercloud.ProviderClient{}, Endpoint: nova.URL + "/"}}

	file := check.Must(c.definition(t.Context(), &server{servers.Server{ID: "a"}}))(t)
	check.Equal(t, file.Name, string(file.Content), "{\n  \"id\": \"a\",\n  \"image\": {\n    \"id\": \"b\"\n  }\n}\n")
	check.Equal(t, "a server that was just deleted", check.Must(c.definition(t.Context(), &server{servers.Server{ID: "gone"}}))(t), provider.File{})
}
