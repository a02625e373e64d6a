package worker

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	sdkworker "go.temporal.io/sdk/worker"
	"google.golang.org/grpc"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/engine"
	"github.com/drover-vm/drover/internal/provider/registry"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/workflows"
)

// Config describes a program's own worker.
type Config struct {
	// Client is the client that the worker was made with.
	Client client.Client
	// Namespace and DataConverter must match the client's options. Leave them empty if the client has the defaults.
	Namespace     string
	DataConverter converter.DataConverter
	// TaskQueue must match the worker's. The default is drover-v1.
	TaskQueue string
	// SealKey decrypts the secrets in requests. It is 32 bytes in base64, like DROVER_SEAL_KEY.
	SealKey string
	// Hypervisor replaces libvirt and OpenStack in a test. Leave it nil to use the real ones.
	Hypervisor Hypervisor
}

// Hypervisor is a simulated hypervisor. Get one from workertest.New.
type Hypervisor interface {
	// RegisterActivities registers activities that act on this hypervisor.
	RegisterActivities(sdkworker.ActivityRegistry, activities.Engine)
}

// Register adds Drover's workflows and activities to a program's own worker. Call it before the worker starts.
// The activities use this process's SSH keys, libvirt certificates and OpenStack credentials.
func Register(w sdkworker.Registry, config Config) error {
	if config.Client == nil {
		return errors.New("worker.Config needs a Client")
	}
	key, err := seal.ParseKey(config.SealKey)
	if err != nil {
		return fmt.Errorf("worker.Config.SealKey: %w", err)
	}
	e := &temporalEngine{conn: &engine.Connection{
		Client: config.Client, Namespace: cmp.Or(config.Namespace, client.DefaultNamespace), DataConverter: config.DataConverter,
		TaskQueue: cmp.Or(config.TaskQueue, engine.DefaultTaskQueue), SealKey: key, Shared: true,
	}}
	workflows.Register(w)
	if config.Hypervisor != nil {
		config.Hypervisor.RegisterActivities(w, e)
	} else {
		w.RegisterActivity(activities.New(e, registry.Open))
	}
	return nil
}

// A step's heartbeats carry its progress to the server, and their answers tell it of a cancellation.
// They are free on the embedded engine, but Temporal Cloud bills each one and counts it against a rate limit.
const embeddedHeartbeatInterval, sharedHeartbeatInterval = time.Second, 10 * time.Second

// TemporalOptions returns the options that `drover worker` has. Start from them for a worker that you give to [Register].
func TemporalOptions() sdkworker.Options {
	return sdkworker.Options{
		// This limits how long a workflow waits for a lost worker.
		StickyScheduleToStartTimeout: time.Second,
		MaxHeartbeatThrottleInterval: sharedHeartbeatInterval,
		// When the worker stops, running steps get this long to finish. Another worker retries those that do not.
		WorkerStopTimeout: 5 * time.Second,
		// A busy host can delay a workflow task for longer than the default of one second.
		DeadlockDetectionTimeout: workflows.TaskTimeout,
		// All the machines of a large stack may be waiting at the same time.
		MaxConcurrentActivityExecutionSize: 4096,
	}
}

// DialOption returns a gRPC option for the client of a worker that you give to [Register]. It is optional.
// With it, a slow heartbeat call does not cancel a step, and the worker reads less of each run's history.
func DialOption() grpc.DialOption { return engine.Interceptors }
