package openstack

import (
	"context"
	"fmt"
	"net/http"

	"github.com/gophercloud/gophercloud/v2/pagination"
)

// listTries is how often listAll starts a list that keeps changing while it is read.
const listTries = 3

// listAll returns the items of every page of a list. The link to the next page names the last item of this page. If that item is
// deleted in between, Neutron and Cinder respond with 404, and Nova and Glance with 400. listAll then starts again.
func listAll[T any](ctx context.Context, what string, pager pagination.Pager, extract func(pagination.Page) ([]T, error)) ([]T, error) {
	for range listTries {
		var items []T
		err := explain(pager.EachPage(ctx, func(_ context.Context, page pagination.Page) (bool, error) {
			some, err := extract(page)
			items = append(items, some...)
			return true, err
		}), "list %s", what)
		if status := statusOf(err); len(items) == 0 || (status != http.StatusNotFound && status != http.StatusBadRequest) {
			return items, err
		}
	}
	return nil, fmt.Errorf("list %s: OpenStack refused the link to the next page %d times, as it does when an item is deleted meanwhile", what, listTries)
}

// listOptional is like listAll, for objects that not every cloud supports: routers, floating IPs and security groups.
// Neutron responds with 404 if it lacks the extension, and listOptional then returns an empty list.
func listOptional[T any](ctx context.Context, what string, pager pagination.Pager, extract func(pagination.Page) ([]T, error)) ([]T, error) {
	items, err := listAll(ctx, what, pager, extract)
	if statusOf(err) == http.StatusNotFound {
		return nil, nil
	}
	return items, err
}

// forEach calls do for each item, and stops at the first error.
func forEach[T any](items []T, do func(T) error) error {
	for _, item := range items {
		if err := do(item); err != nil {
			return err
		}
	}
	return nil
}

// filter returns the items that match, in a new slice.
func filter[T any](items []T, match func(T) bool) (found []T) {
	for _, item := range items {
		if match(item) {
			found = append(found, item)
		}
	}
	return found
}
