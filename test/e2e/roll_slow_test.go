//go:build lab && slow

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/drover-vm/drover/test/check"
)

// poll requests a page repeatedly, until stop is called. The test fails if any request fails.
func poll(t *testing.T, url string) (stop func()) {
	client := http.Client{Timeout: time.Minute, Transport: &http.Transport{DisableKeepAlives: true}}
	done, ended := make(chan struct{}), make(chan struct{})
	requests := 0
	go func() {
		defer close(ended)
		for {
			requests++
			response, err := client.Get(url)
			if err == nil {
				_, err = io.ReadAll(response.Body)
				if response.Body.Close(); response.StatusCode != http.StatusOK {
					err = fmt.Errorf("status %d", response.StatusCode)
				}
			}
			if err != nil {
				t.Errorf("request %d, at %s: %v", requests, time.Now().Format(time.TimeOnly), err)
			}
			select {
			case <-done:
				return
			case <-time.After(200 * time.Millisecond):
			}
		}
	}()
	return func() {
		close(done)
		<-ended
		t.Logf("%d requests", requests)
	}
}

func TestSlowARollAndAScaleInDropNoRequest(t *testing.T) {
	u := newUser(t, testdata(t, "roll.yaml"))
	u.must("up")
	before := u.machines()
	url := "http://" + before["roll-lb"].Address
	wantServers(t, url, "roll-web-0", "roll-web-1")
	const data = "/dev/disk/by-id/virtio-data"
	u.ssh("web-0", "echo kept | sudo dd of="+data)
	defer poll(t, url)()

	roll := u.start("replace", "web", "--yes")
	for _, moment := range []string{"roll-web-0: wait for cloud-init", "roll-web-1: remove the old machine"} {
		roll.await(moment)
		roll.kill()
		killEngine(u)
		roll = u.start("replace", "web", "--yes")
	}
	t.Log(roll.wait().expect(0, "Joining `drover replace`", "Stack roll is ready"))
	recordHistories(u, "roll", "roll")
	for i := range 2 {
		name := fmt.Sprint("roll-web-", i)
		now := u.machines()[name]
		check.Equal(t, name+" is the same", now.UUID == before[name].UUID, false)
		check.Equal(t, name+"'s address and MAC", now.Address+now.MAC, before[name].Address+before[name].MAC)
		check.Equal(t, name+"'s starts", starts(t, now.Domain), 2)
	}
	check.Equal(t, "the extra disk", u.ssh("web-0", "sudo head -c 4 "+data), "kept")
	wantServers(t, url, "roll-web-0", "roll-web-1")
	u.run("plan", "--detailed-exitcode").expect(0)

	u.run("up", "--yes", "--set", "groups.web.count=1").expect(0).wantInOrder("roll-lb: drain roll-web-1", "roll-web-1: remove")
	recordHistories(u, "roll", "scale-in")
	wantServers(t, url, "roll-web-0")

	u.run("up").expect(0).wantInOrder("roll-web-1: ready", "roll-lb: push configuration")
	wantServers(t, url, "roll-web-0", "roll-web-1")
}
