package image

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"
)

// remoteInfo is what a server says about an image, before any download.
type remoteInfo struct {
	// edition is "" if the image must be downloaded to identify it.
	edition string
	// sum is the publisher's checksum, for a catalog name. validator is the server's ETag or date, for a URL.
	sum       checksum
	validator string
}

// queryServer finds out which edition the server has now. It fails if the server sends nothing for timeout.
func (f *fetcher) queryServer(ctx context.Context, o origin, timeout time.Duration) (remoteInfo, error) {
	httpClient, err := newClient(f.env, timeout)
	if err != nil {
		return remoteInfo{}, err
	}
	defer httpClient.CloseIdleConnections()
	if o.release == nil {
		return httpClient.describe(ctx, o.url)
	}
	sum, err := httpClient.published(ctx, *o.release)
	if err != nil {
		return remoteInfo{}, err
	}
	return remoteInfo{edition: sum.edition(), sum: sum}, nil
}

// describe reads a URL's validator. It tries HEAD first. If that gives no usable response, it requests the first bytes of the file,
// because many servers refuse HEAD and allow GET: a signed S3 URL answers 403, for example.
func (c *client) describe(ctx context.Context, address string) (remoteInfo, error) {
	response, err := c.send(ctx, http.MethodHead, address, nil)
	if unreachable, ok := errors.AsType[*unreachableError](err); ok && unreachable.timedOut {
		return remoteInfo{}, err
	}
	if err == nil {
		response.Body.Close()
		latest := remoteInfoOf(address, response)
		if response.StatusCode == http.StatusOK && !isPage(response) && latest.edition != "" {
			return latest, nil
		}
	}

	response, err = c.send(ctx, http.MethodGet, address, http.Header{"Range": {fmt.Sprintf("bytes=0-%d", headSize-1)}})
	if err != nil {
		return remoteInfo{}, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK && response.StatusCode != http.StatusPartialContent {
		return remoteInfo{}, statusError("the server", response, checkURL)
	}
	head, err := io.ReadAll(io.LimitReader(response.Body, headSize))
	if err != nil {
		return remoteInfo{}, requestError(err)
	}
	return remoteInfoOf(address, response), refuseText(head)
}

func remoteInfoOf(address string, response *http.Response) remoteInfo {
	length := response.ContentLength
	if response.StatusCode == http.StatusPartialContent {
		_, length = contentRange(response)
	}
	return remoteInfo{edition: urlEdition(address, validator(response), length), validator: validator(response)}
}
