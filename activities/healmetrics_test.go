package activities_test

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.temporal.io/sdk/client"

	"github.com/drover-vm/drover/test/check"
)

func TestTheMetricsShowWhatTheHealerSawAndDid(t *testing.T) {
	s := newHealFixture(t, healed)
	metrics := &metricsRecorder{MetricsHandler: client.MetricsNopHandler, values: map[string]float64{}}
	s.Metrics = metrics
	s.turnOff("db")
	s.hang("", "web-0", "web-1", "web-2")
	s.watch(10 * time.Minute)
	maps.DeleteFunc(metrics.values, func(name string, _ float64) bool { return !strings.HasPrefix(name, "drover") })
	check.Equal(t, "the metrics", metrics.values, map[string]float64{
		"drover_heal_checks result=done stack=shop": 11, "drover_heal_repairs action=start result=succeeded stack=shop": 1,
		"drover_heal_failed_machines stack=shop": 3, "drover_heal_held_machines stack=shop": 3, "drover_heal_unknown_machines stack=shop": 0,
	})
}

// metricsRecorder keeps the value of each counter and gauge, by its name and tags.
type metricsRecorder struct {
	client.MetricsHandler
	tags   []string
	values map[string]float64
}

type metric func(float64)

func (m metric) Inc(n int64)          { m(float64(n)) }
func (m metric) Update(value float64) { m(value) }

var metricsLock sync.Mutex

func (r *metricsRecorder) WithTags(tags map[string]string) client.MetricsHandler {
	with := &metricsRecorder{MetricsHandler: client.MetricsNopHandler, tags: slices.Clone(r.tags), values: r.values}
	for _, key := range []string{"action", "result", "stack"} {
		if tags[key] != "" {
			with.tags = append(with.tags, key+"="+tags[key])
		}
	}
	slices.Sort(with.tags)
	return with
}

func (r *metricsRecorder) metric(name string, keep float64) metric {
	return func(value float64) {
		metricsLock.Lock()
		defer metricsLock.Unlock()
		key := name + " " + strings.Join(r.tags, " ")
		r.values[key] = keep*r.values[key] + value
	}
}

func (r *metricsRecorder) Counter(name string) client.MetricsCounter { return r.metric(name, 1) }
func (r *metricsRecorder) Gauge(name string) client.MetricsGauge     { return r.metric(name, 0) }
