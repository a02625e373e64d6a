package image

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
)

// transfer is a finished download.
type transfer struct {
	validator string
	length    int64
	resumed   bool
}

// download downloads into the entry's partial file. It resumes an earlier download only if the server confirms that the file is
// unchanged, or if a checksum will verify the result.
func (f *fetcher) download(ctx context.Context, httpClient *client, e *entry, address string, hasChecksum bool) (transfer, error) {
	file, err := os.OpenFile(e.path(partialName), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return transfer{}, err
	}
	defer file.Close()
	offset, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return transfer{}, err
	}
	saved, _ := os.ReadFile(e.path(validatorName)) // Without it the download starts over.
	savedValidator := string(saved)

	header := http.Header{}
	resuming := offset > 0 && (savedValidator != "" || hasChecksum)
	if resuming {
		// Asking for the last byte again keeps the range valid when the file is already whole.
		offset--
		header.Set("Range", fmt.Sprintf("bytes=%d-", offset))
		if savedValidator != "" {
			header.Set("If-Range", savedValidator)
		}
	}
	response, err := httpClient.send(ctx, http.MethodGet, address, header)
	if err != nil {
		return transfer{}, err
	}
	defer response.Body.Close()

	done := transfer{validator: validator(response)}
	var total int64
	switch status := response.StatusCode; {
	case status == http.StatusOK:
		offset, total = 0, max(0, response.ContentLength)
	case resuming && (status == http.StatusPartialContent || status == http.StatusRequestedRangeNotSatisfiable):
		var first int64
		first, total = contentRange(response)
		// Some servers honour Range and ignore If-Range.
		if first != offset || (savedValidator != "" && done.validator != savedValidator) {
			response.Body.Close()
			if err := file.Truncate(0); err != nil {
				return transfer{}, err
			}
			return f.download(ctx, httpClient, e, address, hasChecksum)
		}
		done.resumed = true
	default:
		return transfer{}, statusError("the server", response, checkURL)
	}

	// Truncate before saving the validator, so that a crash cannot leave old bytes with a new validator.
	if err := file.Truncate(offset); err != nil {
		return transfer{}, err
	}
	if !done.resumed {
		if err := os.WriteFile(e.path(validatorName), []byte(done.validator), 0o600); err != nil {
			return transfer{}, err
		}
	}
	n, err := io.Copy(file, f.progressReader(ctx, response.Body, Progress{Doing: "downloading", Done: offset, Total: total}))
	if err == nil && offset+n < total {
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		return transfer{}, fmt.Errorf("the download stopped after %d bytes: %w", offset+n, err)
	}
	done.length = offset + n
	return done, file.Close()
}

// contentRange returns the offset at which a partial response starts, and the length of the whole file. Both are -1 if the response
// does not give them.
func contentRange(response *http.Response) (first, total int64) {
	var last int64
	if _, err := fmt.Sscanf(response.Header.Get("Content-Range"), "bytes %d-%d/%d", &first, &last, &total); err != nil {
		return -1, -1
	}
	return first, total
}

// validator returns the response's strong ETag, or else its Last-Modified date, or "". Either one can be sent in If-Range.
func validator(response *http.Response) string {
	if tag := response.Header.Get("ETag"); isETag(tag) {
		return tag
	}
	return response.Header.Get("Last-Modified")
}

// isETag reports whether a validator is a strong ETag.
func isETag(validator string) bool { return strings.HasPrefix(validator, `"`) }

// isPage reports whether the response is a web page, such as a captive portal's.
func isPage(response *http.Response) bool {
	return strings.HasPrefix(response.Header.Get("Content-Type"), "text/html")
}
