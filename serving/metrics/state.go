package metrics

import (
	"context"
	"maps"
	"strings"
	"time"

	"go.opentelemetry.io/otel/metric"

	"feeder/internal/kind/rule"
	"feeder/serving/api"
	"feeder/serving/blend"
	"feeder/serving/cache"
	"feeder/serving/data"
	"feeder/serving/fallback"
	"feeder/serving/guard"
	"feeder/serving/ladder"
)

// State is what a process holds at one moment. A role leaves out what it does not have.
type State struct {
	Ladder   ladder.State
	Caches   map[string]cache.Stats
	Guards   []guard.Stats
	Versions []*data.Version
	Rules    *rule.Set
	Lists    *fallback.Lists
	Shares   map[string][]blend.Share
}

// observed lists the instruments that are read at each collection. A name that ends in .total is a counter's, and one in
// .age or .lag is in seconds.
var observed = map[string]string{
	"in_flight":                 "Recommendations being worked on",
	"utilisation":               "Smoothed load, where 1 is the limit",
	"overloaded":                "1 while the load has the process on the step light",
	"shed.total":                "Recommendations that were past the limit",
	"forced_step":               "1 for the step that an operator has forced",
	"cache.lookups.total":       "Keys looked up in each cache, by result",
	"cache.evicted.total":       "Entries that gave way for lack of room",
	"cache.bytes":               "Size of each cache",
	"dependency.down":           "1 while a dependency's breaker is open",
	"dependency.in_flight":      "Calls in flight to each dependency",
	"dependency.peak":           "The most calls that have been in flight to each dependency",
	"dependency.calls.total":    "Calls that reached each dependency",
	"dependency.keys.total":     "Keys and searches that each dependency was asked for",
	"dependency.troubles.total": "Calls that failed, timed out, met the cap or were refused by the breaker",
	"version.age":               "Time since the version in use was published, or the index last changed",
	"data.age":                  "Time since the end of what the version in use covers",
	"model.age":                 "Time since the model in use was written",
	"rules.age":                 "Time since the rules were last known to be current",
	"rules.lag":                 "Time since the rules were last known to have all that Redis and the topic had",
	"fallback.age":              "Time since the fallback lists were read",
	"share":                     "A category's part of the items lately shown",
	"share.target":              "A category's target share",
	"share.bonus":               "The bonus that holds a category's share",
	"categories_covered":        "Distinct categories shown in the last five minutes",
	"feature.coverage":          "Share of the rows lately served that have a value",
	"feature.drift":             "Population stability index of the rows lately served, against the first that were",
}

// report is given an observation of the named instrument, with labels as for Metrics.with.
type report func(name string, value float64, labels ...string)

func (m *Metrics) observe(state func() State) {
	instruments := map[string]metric.Float64Observable{}
	var all []metric.Observable
	for name, help := range observed {
		var err error
		if counted, ok := strings.CutSuffix(name, ".total"); ok {
			instruments[name], err = m.meter.Float64ObservableCounter(prefix+counted, metric.WithDescription(help))
		} else if strings.HasSuffix(name, ".age") || strings.HasSuffix(name, ".lag") {
			instruments[name], err = m.meter.Float64ObservableGauge(prefix+name, metric.WithDescription(help), metric.WithUnit("s"))
		} else {
			instruments[name], err = m.meter.Float64ObservableGauge(prefix+name, metric.WithDescription(help))
		}
		all, m.errs = append(all, instruments[name]), append(m.errs, err)
	}
	_, err := m.meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		to := func(name string, value float64, labels ...string) {
			o.ObserveFloat64(instruments[name], value, m.with(labels...))
		}
		s := state()
		s.reportLoad(to)
		s.reportData(to)
		m.shown.report(to)
		return nil
	}, all...)
	m.errs = append(m.errs, err)
}

func (to report) age(name string, since time.Time, labels ...string) {
	if !since.IsZero() {
		to(name, time.Since(since).Seconds(), labels...)
	}
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

func (s State) reportLoad(to report) {
	to("in_flight", float64(s.Ladder.InFlight))
	to("utilisation", s.Ladder.Utilisation)
	to("overloaded", oneIf(s.Ladder.Light))
	to("shed.total", float64(s.Ladder.Shed))
	if s.Ladder.Forced != api.Normal {
		to("forced_step", 1, "step", string(s.Ladder.Forced))
	}
	for name, c := range s.Caches {
		to("cache.lookups.total", float64(c.Hits), "cache", name, "result", "hit")
		to("cache.lookups.total", float64(c.Misses), "cache", name, "result", "miss")
		to("cache.evicted.total", float64(c.Evictions), "cache", name)
		to("cache.bytes", float64(c.Bytes), "cache", name)
	}
	for _, g := range s.Guards {
		to("dependency.down", oneIf(g.Open), "dependency", g.Name)
		to("dependency.in_flight", float64(g.InFlight), "dependency", g.Name)
		to("dependency.peak", float64(g.Peak), "dependency", g.Name)
		to("dependency.calls.total", float64(g.Calls), "dependency", g.Name)
		to("dependency.keys.total", float64(g.Cost), "dependency", g.Name)
		for kind, n := range map[string]int64{"failure": g.Failures, "timeout": g.Timeouts, "capped": g.Capped, "refused": g.Refused} {
			to("dependency.troubles.total", float64(n), "dependency", g.Name, "kind", kind)
		}
	}
}

func (s State) reportData(to report) {
	for _, v := range s.Versions {
		to.age("version.age", v.Since(), "pipeline", v.Pipeline)
		if v.Catalog != nil {
			to.age("data.age", v.Catalog.Review.Covers, "pipeline", v.Pipeline)
		}
	}
	if s.Rules != nil {
		to.age("rules.age", s.Rules.CurrentAt())
		to.age("rules.lag", s.Rules.SyncedAt())
	}
	if s.Lists != nil {
		to.age("fallback.age", s.Lists.MadeAt)
	}
	for scene, shares := range s.Shares {
		for _, share := range shares {
			to("share", share.Observed, "scene", scene, "category", share.Category)
			to("share.target", share.Target, "scene", scene, "category", share.Category)
			to("share.bonus", share.Bonus, "scene", scene, "category", share.Category)
		}
	}
}

func (s *shown) report(to report) {
	s.mu.Lock()
	maps.DeleteFunc(s.covered, func(_ string, at time.Time) bool { return time.Since(at) > coverageWindow })
	covered, models, windows := len(s.covered), maps.Clone(s.models), []window{s.users.copy(), s.items.copy()}
	s.mu.Unlock()

	to("categories_covered", float64(covered))
	for scene, written := range models {
		to.age("model.age", written, "scene", scene)
	}
	for _, w := range windows {
		for i, column := range w.columns() {
			to("feature.coverage", w.filled(i), "pipeline", w.version.Pipeline, "column", column.Name)
			if index, ok := w.reference[column.Name].Drift(w.rows, i); ok && len(w.rows) == windowRows {
				to("feature.drift", index, "pipeline", w.version.Pipeline, "column", column.Name)
			}
		}
	}
}
