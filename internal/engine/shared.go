package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	"go.temporal.io/sdk/log"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/seal"
)

const dialTimeout = 15 * time.Second

// Shared reports whether Temporal's standard settings name a server. It is also true if the settings cannot be read. Connect
// then reports that error, and does not silently run a team's stack on the embedded engine.
func Shared() bool {
	profile, err := envconfig.LoadClientConfigProfile(envconfig.LoadClientConfigProfileOptions{})
	return err != nil || profile.Address != ""
}

// ConnectWorker connects `drover worker` to the shared server. Unless metricsAddress is empty, the SDK's metrics are
// served there at /metrics until the connection is closed.
func ConnectWorker(ctx context.Context, metricsAddress string, logger *slog.Logger) (*Connection, error) {
	if !Shared() {
		return nil, fault.Permanent("a worker needs a shared Temporal server, and none is configured").
			Try("set TEMPORAL_ADDRESS; the embedded engine has a worker of its own")
	}
	if metricsAddress == "" {
		return connectShared(ctx, logger, nil)
	}
	metrics, stop, err := serveMetrics(metricsAddress, logger)
	if err != nil {
		return nil, err
	}
	conn, err := connectShared(ctx, logger, metrics)
	if err != nil {
		stop()
		return nil, err
	}
	conn.release = stop
	return conn, nil
}

func connectShared(ctx context.Context, logger *slog.Logger, metrics client.MetricsHandler) (*Connection, error) {
	options, err := envconfig.LoadDefaultClientOptions()
	if err != nil {
		return nil, fault.Permanent("read Temporal's settings: %w", err).
			Try("check the TEMPORAL_* variables and the profile in temporal.toml")
	}
	key, err := sharedSealKey()
	if err != nil {
		return nil, err
	}
	options.Namespace = cmp.Or(options.Namespace, client.DefaultNamespace)
	options.Logger = log.NewStructuredLogger(logger)
	options.MetricsHandler = metrics
	options.ConnectionOptions.DialOptions = append(options.ConnectionOptions.DialOptions, Interceptors)

	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	c, err := client.DialContext(ctx, options)
	if err != nil {
		return nil, fault.Permanent("connect to the Temporal server at %s: %w", options.HostPort, err).
			Try("check TEMPORAL_ADDRESS. A server with mTLS needs TEMPORAL_TLS_CLIENT_CERT_PATH, TEMPORAL_TLS_CLIENT_KEY_PATH and TEMPORAL_TLS_SERVER_CA_CERT_PATH")
	}
	// Ignore other errors here: a user may be allowed to run workflows but not to describe the namespace. A real problem fails a
	// later call.
	_, err = c.WorkflowService().DescribeNamespace(ctx, &workflowservice.DescribeNamespaceRequest{Namespace: options.Namespace})
	if _, missing := errors.AsType[*serviceerror.NamespaceNotFound](err); missing {
		c.Close()
		return nil, fault.Permanent("the Temporal server at %s has no namespace %q", options.HostPort, options.Namespace).
			Try("set TEMPORAL_NAMESPACE, or create the namespace")
	}
	return &Connection{
		Client:    c,
		Namespace: options.Namespace,
		TaskQueue: cmp.Or(os.Getenv("DROVER_TASK_QUEUE"), DefaultTaskQueue),
		SealKey:   key,
		Shared:    true,
		sharedUI:  os.Getenv("DROVER_UI_URL"),
	}, nil
}

func sharedSealKey() (seal.Key, error) {
	text, path := os.Getenv("DROVER_SEAL_KEY"), os.Getenv("DROVER_SEAL_KEY_FILE")
	switch {
	case text != "" && path != "":
		return seal.Key{}, fault.Permanent("both DROVER_SEAL_KEY and DROVER_SEAL_KEY_FILE are set").Try("unset one of them")
	case path != "":
		return readSealKey(path)
	case text == "":
		return seal.Key{}, fault.Permanent("a shared Temporal server needs DROVER_SEAL_KEY or DROVER_SEAL_KEY_FILE, to keep secrets out of its history").
			Try("use your team's key, or create one with `openssl rand -base64 32` and give it to every user and worker")
	}
	key, err := seal.ParseKey(text)
	if err != nil {
		return seal.Key{}, fmt.Errorf("DROVER_SEAL_KEY: %w", err)
	}
	return key, nil
}
