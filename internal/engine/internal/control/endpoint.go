package control

import (
	"context"
	"crypto/tls"
	"errors"
	"io/fs"
	"net"
	"os"
	"strconv"
	"time"

	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
)

// Endpoint says how to connect to a ready engine. An engine that stops cleanly removes the endpoint file. A killed engine leaves
// it behind.
type Endpoint struct {
	Address     string      `json:"address"`
	Credentials Credentials `json:"credentials"`
	Since       time.Time   `json:"since"`
	Build       Build       `json:"build"`
}

// Publish tells commands that the engine is ready.
func (d Dir) Publish(e Endpoint) error { return WriteJSON(d.path("endpoint.json"), e) }

// Endpoint returns what was last published.
func (d Dir) Endpoint() (Endpoint, error) { return ReadJSON[Endpoint](d.path("endpoint.json")) }

// Unpublish removes the endpoint file.
func (d Dir) Unpublish() error {
	if err := os.Remove(d.path("endpoint.json")); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Dial opens a mutually authenticated connection to the engine.
func (e Endpoint) Dial(ctx context.Context) (net.Conn, error) {
	config, err := e.Credentials.Config()
	if err != nil {
		return nil, err
	}
	return (&tls.Dialer{Config: config}).DialContext(ctx, "tcp", e.Address)
}

// Login is the web UI's port and token. The next engine uses the same port, so that an SSH tunnel to it keeps working.
type Login struct {
	Port  int    `json:"port"`
	Token string `json:"token"`
}

// URL returns the UI's address, without the token.
func (l Login) URL() string { return "http://127.0.0.1:" + strconv.Itoa(l.Port) }

// SaveLogin stores the UI's port and token.
func (d Dir) SaveLogin(l Login) error { return WriteJSON(d.path("ui.json"), l) }

// Login returns what SaveLogin stored.
func (d Dir) Login() (Login, error) { return ReadJSON[Login](d.path("ui.json")) }

// OpenWorkflows counts the embedded engine's running workflows, children included.
func OpenWorkflows(ctx context.Context, c client.Client) (int, error) {
	reply, err := c.CountWorkflow(ctx, &workflowservice.CountWorkflowExecutionsRequest{
		Namespace: Namespace,
		Query:     "ExecutionStatus = 'Running'",
	})
	return int(reply.GetCount()), err
}
