package engine

import (
	"log/slog"
	"maps"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.temporal.io/sdk/client"

	"github.com/drover-vm/drover/internal/fault"
)

// buckets reach from a quick call to a long image transfer, in seconds.
var buckets = []float64{.005, .025, .1, .25, 1, 2.5, 10, 30, 60, 300, 1800}

// metrics is the SDK's metrics handler over Prometheus.
type metrics struct {
	series *series
	tags   prometheus.Labels
	log    *slog.Logger
}

func newMetrics(log *slog.Logger) metrics {
	return metrics{series: &series{all: map[string]prometheus.Metric{}}, tags: prometheus.Labels{}, log: log}
}

func (m metrics) WithTags(tags map[string]string) client.MetricsHandler {
	m.tags = maps.Clone(m.tags)
	for name, value := range tags {
		m.tags[metricName(name)] = strings.ToValidUTF8(value, "?")
	}
	return m
}

func (m metrics) Counter(name string) client.MetricsCounter {
	name = strings.TrimSuffix(metricName(name), "_total") + "_total"
	return counter{lookUp(m, name, func() prometheus.Counter {
		return prometheus.NewCounter(prometheus.CounterOpts{Name: name, Help: help, ConstLabels: m.tags})
	})}
}

func (m metrics) Gauge(name string) client.MetricsGauge {
	name = metricName(name)
	return gauge{lookUp(m, name, func() prometheus.Gauge {
		return prometheus.NewGauge(prometheus.GaugeOpts{Name: name, Help: help, ConstLabels: m.tags})
	})}
}

func (m metrics) Timer(name string) client.MetricsTimer {
	name = metricName(name) + "_seconds"
	return timer{lookUp(m, name, func() prometheus.Histogram {
		return prometheus.NewHistogram(prometheus.HistogramOpts{Name: name, Help: help, ConstLabels: m.tags, Buckets: buckets})
	})}
}

const help = "A metric of the Temporal Go SDK."

type (
	counter struct{ to prometheus.Counter }
	gauge   struct{ to prometheus.Gauge }
	timer   struct{ to prometheus.Histogram }
)

func (c counter) Inc(n int64)          { c.to.Add(float64(n)) }
func (g gauge) Update(value float64)   { g.to.Set(value) }
func (t timer) Record(d time.Duration) { t.to.Observe(d.Seconds()) }

var notInNames = regexp.MustCompile(`[^A-Za-z0-9_]`)

func metricName(name string) string { return notInNames.ReplaceAllString(name, "_") }

// series holds every time series. The SDK reports one name under several sets of tag names, which Prometheus's
// vectors refuse. So this collector describes nothing, which makes it "unchecked".
type series struct {
	mu  sync.Mutex
	all map[string]prometheus.Metric
}

func (*series) Describe(chan<- *prometheus.Desc) {}

func (s *series) Collect(out chan<- prometheus.Metric) {
	s.mu.Lock()
	all := slices.Collect(maps.Values(s.all))
	s.mu.Unlock()
	for _, metric := range all {
		out <- metric
	}
}

func lookUp[M prometheus.Metric](m metrics, name string, create func() M) M {
	parts := []string{name}
	for _, tag := range slices.Sorted(maps.Keys(m.tags)) {
		parts = append(parts, tag, m.tags[tag])
	}
	key := strings.Join(parts, "\xff") // never part of valid UTF-8
	m.series.mu.Lock()
	defer m.series.mu.Unlock()
	metric, ok := m.series.all[key].(M)
	if !ok {
		metric = create()
		m.series.all[key] = metric
	}
	return metric
}

func (m metrics) handler() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(m.series, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{
		ErrorLog:      slog.NewLogLogger(m.log.Handler(), slog.LevelWarn),
		ErrorHandling: promhttp.ContinueOnError,
	}))
	return mux
}

func (m metrics) serve(address string) (stop func(), err error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fault.Permanent("serve metrics: %w", err).Try("give a free HOST:PORT, such as 127.0.0.1:9090")
	}
	server := &http.Server{Handler: m.handler(), ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(listener) }()
	m.log.Info("serving metrics", "url", "http://"+listener.Addr().String()+"/metrics")
	return func() { server.Close() }, nil
}
