// Package status gathers a pipeline's state from its store and ledger. It needs no worker.
package status

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"feeder/internal/catalog"
	"feeder/internal/checks"
	"feeder/internal/features"
	"feeder/internal/ledger"
	"feeder/internal/receipt"
	"feeder/internal/record"
	"feeder/internal/spec"
)

// Pipeline is one pipeline's state.
type Pipeline struct {
	Name string    `json:"pipeline"`
	Kind spec.Kind `json:"kind"`
	Live *Version  `json:"live"`
	Held *Version  `json:"held,omitempty"`
	// Loading is a version that a run is loading, or left for the next to resume.
	Loading *Version `json:"loading,omitempty"`
	// Paused says that, since a rollback, new versions are held.
	Paused bool `json:"paused"`
	// FreshnessSeconds is now less the time that the live version covers, if that is known.
	FreshnessSeconds *int64           `json:"freshness_seconds"`
	LastRun          *receipt.Receipt `json:"last_run"`
	// DeadLetters counts those stored for the latest load.
	DeadLetters int64          `json:"dead_letters"`
	Alerts      []ledger.Alert `json:"alerts"`
}

// Version is what people need to know of a version.
type Version struct {
	ID          string          `json:"version"`
	State       catalog.State   `json:"state"`
	Rows        int64           `json:"rows"`
	Input       string          `json:"input"`
	Covers      time.Time       `json:"covers_until,omitzero"`
	PublishedAt time.Time       `json:"published_at,omitzero"`
	Key         []string        `json:"key"`
	Columns     record.Schema   `json:"columns"`
	Failed      checks.Findings `json:"failed_checks,omitempty"`
}

// Describe returns nil for nil.
func Describe(v *catalog.Version) *Version {
	if v == nil {
		return nil
	}
	return &Version{
		ID: v.ID, State: v.State, Rows: v.Review.Profile.Rows, Input: v.Origin.Input, Covers: v.Review.Covers,
		PublishedAt: v.PublishedAt, Key: v.Key, Columns: v.Schema, Failed: v.Review.Failed,
	}
}

// LatestLoad returns the version whose dead letters matter now: the held one, or else the live one.
func LatestLoad(c *catalog.Catalog) *catalog.Version {
	return cmp.Or(c.Newest(catalog.Held), c.Newest(catalog.Live))
}

// Of returns p's state as of now.
func Of(ctx context.Context, p spec.Pipeline, store features.Store, l *ledger.Ledger, now time.Time) (Pipeline, error) {
	c, err := store.Catalog(ctx)
	if err != nil {
		return Pipeline{}, err
	}
	s := Pipeline{
		Name: p.Name, Kind: p.Kind, Paused: c.Paused,
		Live: Describe(c.Newest(catalog.Live)), Held: Describe(c.Newest(catalog.Held)), Loading: Describe(c.Newest(catalog.Loading)),
	}
	if s.Alerts, err = l.Alerts(ctx); err != nil {
		return s, err
	}
	receipts, err := l.Receipts(ctx, 1)
	if err != nil {
		return s, err
	}
	if len(receipts) > 0 {
		s.LastRun = &receipts[0]
	}
	if v := LatestLoad(&c); v != nil {
		if s.DeadLetters, err = l.Load(v.ID).CountDeadLetters(ctx); err != nil {
			return s, err
		}
	}
	if s.Live == nil {
		return s, nil
	}
	s.judgeFreshness(p.Freshness, now)
	count, err := store.Count(ctx, s.Live.ID)
	if errors.Is(err, features.ErrVersionGone) || err == nil && count.Rows != s.Live.Rows {
		message := fmt.Sprintf("the target has lost rows of the live version (see: feeder run %s)", p.Name)
		s.Alerts, err = append(s.Alerts, ledger.Alert{Name: ledger.AlertDamaged, Message: message, Since: now}), nil
	}
	return s, err
}

func (s *Pipeline) judgeFreshness(limit time.Duration, now time.Time) {
	stale := ledger.Alert{Name: ledger.AlertStale, Since: s.Live.PublishedAt, Message: "freshness is set, but nothing says what time the data covers; set covers"}
	if covers := s.Live.Covers; !covers.IsZero() {
		age := max(now.Sub(covers), 0).Truncate(time.Second)
		s.FreshnessSeconds = new(int64(age.Seconds()))
		if age <= limit {
			return
		}
		stale.Since, stale.Message = covers.Add(limit), fmt.Sprintf("the live data is %s old, and the limit is %s", age, limit)
	}
	if limit > 0 {
		s.Alerts = append(s.Alerts, stale)
	}
}
