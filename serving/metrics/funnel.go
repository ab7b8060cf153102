package metrics

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"go.opentelemetry.io/otel/metric"

	"feeder/internal/record"
	"feeder/internal/spec"
	"feeder/serving/api"
	"feeder/serving/data"
	"feeder/serving/funnel"
)

const (
	// The first maxCategories to be shown get a label each, and the rest share otherCategory.
	maxCategories = 100
	otherCategory = "(other)"
	// maxLabelBytes keeps a column of long texts from swelling every scrape.
	maxLabelBytes = 100
	// coverageWindow is how long a category counts as covered after it was last shown, of at most maxCovered.
	coverageWindow = 5 * time.Minute
	maxCovered     = 10_000
)

// shown is what has been shown, for the metrics that are no plain counts.
type shown struct {
	mu sync.Mutex
	// labelled has the categories with a label, and covered when each was last shown.
	labelled     map[string]string
	covered      map[string]time.Time
	models       map[string]time.Time
	users, items window
}

// Record counts an answer to a request.
func (m *Metrics) Record(ctx context.Context, request api.Request, a *funnel.Answer, item spec.Item) {
	scene := request.Scene
	add := func(counter metric.Int64Counter, n int, label, value string) {
		if n > 0 {
			counter.Add(ctx, int64(n), m.with("scene", scene, label, value))
		}
	}
	// A caller that leaves makes every read fail, which says nothing about the stores.
	if ctx.Err() != nil && a.Response.Step.Below(api.Light) {
		m.abandoned.Add(ctx, 1, m.with("scene", scene))
		return
	}
	add(m.answers, 1, "step", string(a.Response.Step))
	if len(a.Response.Items) < request.Count {
		add(m.shortPages, 1, "step", string(a.Response.Step))
	}
	for _, n := range bySource(a.Response.Items) {
		add(m.items, n.count, "source", n.source)
	}
	if len(a.Funnel.Stages) == 0 {
		return
	}
	kept := 0
	for _, stage := range a.Funnel.Stages {
		m.stageTime.Record(ctx, stage.Milliseconds/1000, m.with("scene", scene, "stage", string(stage.Stage)))
		if stage.Stage != api.StageUser {
			add(m.candidates, stage.Count, "stage", string(stage.Stage))
		}
		if stage.Stage == api.StageFilter {
			kept = stage.Count
		}
	}
	for _, source := range a.Funnel.Sources {
		add(m.recalled, source.Recalled, "source", source.Source)
		if source.Asked > 0 || source.Milliseconds > 0 {
			m.sourceTime.Record(ctx, source.Milliseconds/1000, m.with("scene", scene, "source", source.Source))
		}
	}
	for reason, n := range a.Funnel.Dropped {
		add(m.dropped, n, "reason", string(reason))
	}
	add(m.inputs, a.Ranked.Cells-a.Ranked.Missing, "found", "true")
	add(m.inputs, a.Ranked.Missing, "found", "false")
	if a.Users != nil && request.User != "" {
		m.lookups.Add(ctx, 1, m.with("pipeline", a.Users.Pipeline, "found", strconv.FormatBool(a.User != nil)))
	}
	if a.Items != nil {
		m.lookups.Add(ctx, int64(kept-a.Unread), m.with("pipeline", a.Items.Pipeline, "found", "true"))
		m.lookups.Add(ctx, int64(a.Unread), m.with("pipeline", a.Items.Pipeline, "found", "false"))
		m.fresh.Add(ctx, countFresh(a, item), m.with("scene", scene))
	}
	for category, n := range m.shown.note(scene, a, item) {
		add(m.categories, n, "category", category)
	}
}

type sourceCount struct {
	source string
	count  int
}

func bySource(items []api.Item) (counts []sourceCount) {
	for _, item := range items {
		i := slices.IndexFunc(counts, func(c sourceCount) bool { return c.source == item.Source })
		if i < 0 {
			i, counts = len(counts), append(counts, sourceCount{source: item.Source})
		}
		counts[i].count++
	}
	return counts
}

func countFresh(a *funnel.Answer, item spec.Item) (fresh int64) {
	column, since := a.Items.Schema.Index(item.Published), time.Now().Add(-item.Fresh)
	for _, row := range a.Rows {
		if row == nil || column < 0 {
			continue
		}
		if at, err := record.Convert(row[column], record.Timestamp, time.UTC); err == nil && !at.IsNull() && at.Time().After(since) {
			fresh++
		}
	}
	return fresh
}

// forgetModels keeps the age of a model that a reload has taken away from growing for ever.
func (s *shown) forgetModels() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.models)
}

// note takes in an answer, and returns how many of its items have each category's label.
func (s *shown) note(scene string, a *funnel.Answer, item spec.Item) map[string]int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !a.Ranked.ModelTime.IsZero() {
		s.models[scene] = a.Ranked.ModelTime
	}
	s.users.add(a.Users, a.User)
	if a.Items == nil {
		return nil
	}
	counts, column, now := map[string]int{}, a.Items.Schema.Index(item.Category), time.Now()
	for _, row := range a.Rows {
		s.items.add(a.Items, row)
		if row == nil || column < 0 {
			continue
		}
		for _, category := range data.Texts(record.Listed(row[column])) {
			if len(category) > maxLabelBytes {
				category = strings.ToValidUTF8(category[:maxLabelBytes], "") + "…"
			}
			if _, known := s.covered[category]; known || len(s.covered) < maxCovered {
				s.covered[category] = now
			}
			if s.labelled[category] == "" && len(s.labelled) < maxCategories {
				s.labelled[category] = strings.Clone(category)
			}
			counts[cmp.Or(s.labelled[category], otherCategory)]++
		}
	}
	return counts
}
