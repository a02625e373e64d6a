package engine

import (
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	otelprometheus "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/opentelemetry"

	"github.com/drover-vm/drover/internal/fault"
)

// buckets are the histograms' limits, in seconds. They range from a quick call to a long image transfer.
var buckets = []float64{.005, .025, .1, .25, 1, 2.5, 10, 30, 60, 300, 1800}

// serveMetrics returns a metrics handler for the SDK, and serves its metrics in Prometheus's format until stop is called.
func serveMetrics(address string, log *slog.Logger) (handler client.MetricsHandler, stop func(), err error) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	exporter, err := otelprometheus.New(otelprometheus.WithRegisterer(registry), otelprometheus.WithoutScopeInfo(), otelprometheus.WithoutTargetInfo())
	if err != nil {
		return nil, nil, err
	}
	histograms := metric.NewView(
		metric.Instrument{Kind: metric.InstrumentKindHistogram},
		metric.Stream{Aggregation: metric.AggregationExplicitBucketHistogram{Boundaries: buckets}})
	handler = opentelemetry.NewMetricsHandler(opentelemetry.MetricsHandlerOptions{
		Meter:                metric.NewMeterProvider(metric.WithReader(exporter), metric.WithView(histograms)).Meter("temporal-sdk-go"),
		UseMonotonicCounters: true, // otherwise a counter is exported as a gauge, with no _total
		OnError:              func(err error) { log.Warn("cannot record a metric", "error", err) },
	})

	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, nil, fault.Permanent("serve metrics: %w", err).Try("give a free HOST:PORT, such as 127.0.0.1:9090")
	}
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{
		ErrorLog:      slog.NewLogLogger(log.Handler(), slog.LevelWarn),
		ErrorHandling: promhttp.ContinueOnError,
	}))
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(listener) }()
	log.Info("serving metrics", "url", "http://"+listener.Addr().String()+"/metrics")
	return handler, func() { server.Close() }, nil
}
