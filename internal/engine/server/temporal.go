package server

import (
	"encoding/base64"
	"time"

	"go.temporal.io/server/common/authorization"
	"go.temporal.io/server/common/cluster"
	"go.temporal.io/server/common/config"
	dc "go.temporal.io/server/common/dynamicconfig"
	"go.temporal.io/server/common/log"
	"go.temporal.io/server/common/membership/static"
	"go.temporal.io/server/common/metrics"
	"go.temporal.io/server/common/primitives"
	"go.temporal.io/server/common/testing/freeport"
	"go.temporal.io/server/temporal"

	"github.com/drover-vm/drover/internal/engine/internal/control"
)

const clusterName = "drover"

// services leaves out Temporal's own worker service: Drover uses no schedules, batches or archival.
var services = []primitives.ServiceName{primitives.FrontendService, primitives.HistoryService, primitives.MatchingService}

// startTemporal starts Temporal's server and returns its frontend's address. It calls onError for each error that the server logs.
func startTemporal(database string, credentials control.Credentials, onError func(string)) (temporal.Server, string, error) {
	ports := reservePorts()
	frontend := address(ports[primitives.FrontendService])
	cfg := &config.Config{
		Global: config.Global{Membership: config.Membership{BroadcastAddress: loopback}, TLS: mutualTLS(credentials)},
		Persistence: config.Persistence{
			DefaultStore:     "sqlite",
			VisibilityStore:  "sqlite",
			NumHistoryShards: 1,
			DataStores:       map[string]config.DataStore{"sqlite": {SQL: sqliteStore(database, "wal", "full")}},
		},
		ClusterMetadata: &cluster.Config{
			FailoverVersionIncrement: 10,
			MasterClusterName:        clusterName,
			CurrentClusterName:       clusterName,
			ClusterInformation: map[string]cluster.ClusterInformation{
				clusterName: {Enabled: true, InitialFailoverVersion: 1, RPCAddress: frontend},
			},
		},
		PublicClient: config.PublicClient{HostPort: frontend},
		Services:     map[string]config.Service{},
	}
	// With static hosts, Temporal does not use gossip, and does not wait for cluster members that a killed engine left in the
	// database. Temporal requires a host for its worker service too, but never connects to it.
	hosts := map[primitives.ServiceName]static.Hosts{primitives.WorkerService: static.SingleLocalHost(address(0))}
	var names []string
	for _, service := range services {
		names = append(names, string(service))
		cfg.Services[string(service)] = config.Service{RPC: config.RPC{GRPCPort: ports[service], BindOnIP: loopback}}
		hosts[service] = static.SingleLocalHost(address(ports[service]))
	}

	server, err := temporal.NewServer(
		temporal.WithConfig(cfg),
		temporal.ForServices(names),
		temporal.WithStaticHosts(hosts),
		temporal.WithDynamicConfigClient(tuning()),
		temporal.WithLogger(errorTap{log.NewZapLogger(log.BuildZapLogger(log.Config{Level: "error"})).Skip(1), onError}),
		temporal.WithCustomMetricsHandler(metrics.NoopMetricsHandler),
		temporal.WithAuthorizer(authorization.NewNoopAuthorizer()), // the certificate is the authorization
	)
	if err != nil {
		return nil, "", err
	}
	return server, frontend, server.Start()
}

// reservePorts picks a port for each service, because Temporal takes port numbers and not listeners. Each port is left in
// TIME_WAIT, so the system does not give it to another engine that starts at the same time.
func reservePorts() map[primitives.ServiceName]int {
	ports := map[primitives.ServiceName]int{}
	for _, service := range services {
		ports[service] = freeport.MustGetFreePort()
	}
	return ports
}

// mutualTLS requires the engine's certificate on every port, so that other local users cannot connect.
func mutualTLS(credentials control.Credentials) config.RootTLS {
	certificate := base64.StdEncoding.EncodeToString(credentials.Certificate)
	key := base64.StdEncoding.EncodeToString(credentials.Key)
	group := config.GroupTLS{
		Server: config.ServerTLS{CertData: certificate, KeyData: key, ClientCAData: []string{certificate}, RequireClientAuth: true},
		Client: config.ClientTLS{ServerName: control.ServerName, RootCAData: []string{certificate}},
	}
	return config.RootTLS{Internode: group, Frontend: group}
}

// tuning adapts Temporal's defaults, which are for many tenants and hosts, to one user and one process.
func tuning() dc.StaticClient {
	const unlimited = 1_000_000
	return dc.StaticClient{
		dc.EnableServerVersionCheck.Key(): false,
		// With this on, Temporal's worker service ends the children of a parent that has ten or more. The engine does not run
		// that service, so those children would never be ended.
		dc.EnableParentClosePolicyWorker.Key(): false,

		// By default, timers fire up to a second late, which also delays retries and heartbeat timeouts.
		dc.TimerProcessorMaxTimeShift.Key(): 50 * time.Millisecond,
		// One command may follow another on the same stack at once.
		dc.WorkflowIdReuseMinimalInterval.Key(): time.Duration(0),
		// There is only one worker. With more partitions, a task could wait in one while the worker polls another.
		dc.MatchingNumTaskqueueReadPartitions.Key():  1,
		dc.MatchingNumTaskqueueWritePartitions.Key(): 1,
		dc.EnableCancelWorkerPollsOnShutdown.Key():   true,

		// Turn rate limits off. There is no other tenant to protect, and a throttled call would wait longer than the work takes.
		dc.FrontendRPS.Key():                                         unlimited,
		dc.FrontendMaxNamespaceRPSPerInstance.Key():                  unlimited,
		dc.FrontendMaxNamespaceVisibilityRPSPerInstance.Key():        unlimited,
		dc.FrontendMaxConcurrentLongRunningRequestsPerInstance.Key(): unlimited,
		dc.FrontendPersistenceMaxQPS.Key():                           unlimited,
		dc.HistoryRPS.Key():                                          unlimited,
		dc.HistoryPersistenceMaxQPS.Key():                            unlimited,
		dc.MatchingRPS.Key():                                         unlimited,
		dc.MatchingPersistenceMaxQPS.Key():                           unlimited,
		dc.TransferProcessorMaxPollRPS.Key():                         200,
		dc.TimerProcessorMaxPollRPS.Key():                            200,
	}
}
