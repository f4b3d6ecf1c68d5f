package main

import (
	"net/http"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/profile"
)

// metrics counts the ticks of all rooms, reads each room's Stats when scraped, and keeps the slowest ticks.
type metrics struct {
	registry    *prometheus.Registry
	ticks, late prometheus.Counter
	profile     *profile.Profiler
	rooms       []*room
}

var perRoom = []struct {
	desc  *prometheus.Desc
	kind  prometheus.ValueType
	value func(gametick.Stats) float64
}{
	{desc("game_ticks_total", "Game ticks that have ended."), prometheus.CounterValue, func(s gametick.Stats) float64 { return float64(s.GameTicks) }},
	{desc("lost_seconds_total", "Time given up."), prometheus.CounterValue, func(s gametick.Stats) float64 { return s.Lost.Seconds() }},
	{desc("inbox", "Inputs that wait."), prometheus.GaugeValue, func(s gametick.Stats) float64 { return float64(s.Inbox) }},
	{desc("load", "Share of recent time spent on work."), prometheus.GaugeValue, func(s gametick.Stats) float64 { return s.Load }},
	{desc("late_p99_seconds", "Recent lateness."), prometheus.GaugeValue, func(s gametick.Stats) float64 { return s.Late.P99.Seconds() }},
}

func desc(name, help string) *prometheus.Desc {
	return prometheus.NewDesc("room_"+name, help, []string{"room"}, nil)
}

func newMetrics() *metrics {
	m := &metrics{registry: prometheus.NewRegistry(), profile: profile.New(profile.Config{Slow: period})}
	m.ticks = promauto.With(m.registry).NewCounter(prometheus.CounterOpts{Name: "rooms_ticks_total", Help: "Ticks of all rooms."})
	m.late = promauto.With(m.registry).NewCounter(prometheus.CounterOpts{Name: "rooms_late_ticks_total", Help: "Ticks that started over " + lateAfter.String() + " late."})
	m.registry.MustRegister(m)
	return m
}

func (m *metrics) observe(r gametick.Report) {
	m.ticks.Inc()
	if r.Late > lateAfter || r.Lost > 0 {
		m.late.Inc()
	}
}

func (m *metrics) Describe(out chan<- *prometheus.Desc) {
	for _, metric := range perRoom {
		out <- metric.desc
	}
}

func (m *metrics) Collect(out chan<- prometheus.Metric) {
	for n, r := range m.rooms {
		stats := r.loop.Stats()
		for _, metric := range perRoom {
			out <- prometheus.MustNewConstMetric(metric.desc, metric.kind, metric.value(stats), strconv.Itoa(n))
		}
	}
}

func (m *metrics) handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{MaxRequestsInFlight: 2}))
	mux.Handle("GET /profile", m.profile)
	return mux
}
