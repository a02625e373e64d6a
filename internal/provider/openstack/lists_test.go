package openstack

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/routers"

	"github.com/drover-vm/drover/test/check"
)

// listRouters lists the routers a and b, which are on two pages. The first requests for the page failAt get the status instead.
func listRouters(t *testing.T, failAt string, status int, failures int32) (ids []string, err error) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch marker := r.URL.Query().Get("marker"); {
		case marker == failAt && requests.Add(1) <= failures:
			w.WriteHeader(status)
		case marker == "":
			fmt.Fprintf(w, `{"routers": [{"id": "a"}], "routers_links": [{"rel": "next", "href": "http://%s/routers?marker=a"}]}`, r.Host)
		default:
			fmt.Fprint(w, `{"routers": [{"id": "b"}]}`)
		}
	}))
	defer server.Close()
	neutron := &gophercloud.ServiceClient{ProviderClient: &gophercloud.ProviderClient{}, Endpoint: server.URL + "/"}
	found, err := listOptional(t.Context(), "routers", routers.List(neutron, routers.ListOpts{}), routers.ExtractRouters)
	for _, router := range found {
		ids = append(ids, router.ID)
	}
	return ids, err
}

func TestAListStartsAgainIfItsMarkerIsDeleted(t *testing.T) {
	for _, status := range []int{http.StatusNotFound, http.StatusBadRequest} {
		check.Equal(t, fmt.Sprint("the routers after a ", status), check.Must(listRouters(t, "a", status, 1))(t), []string{"a", "b"})
	}
}

func TestOnlyA404ForTheFirstPageMeansAnEmptyList(t *testing.T) {
	check.Equal(t, "the routers of a cloud without that extension", check.Must(listRouters(t, "", http.StatusNotFound, 1))(t), nil)
	_, err := listRouters(t, "a", http.StatusNotFound, listTries)
	check.Transient(t, err, "list routers: OpenStack refused the link to the next page")
}
