// Package status gathers a pipeline's state from its store and ledger. It needs no worker.
package status

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"feeder/internal/record"
	"feeder/internal/run/alerting"
	"feeder/internal/run/catalog"
	"feeder/internal/run/checks"
	"feeder/internal/run/dataset"
	"feeder/internal/run/receipt"
	"feeder/internal/site/stores"
	"feeder/internal/spec"
	"feeder/internal/store/redis/ledger"
	"feeder/internal/store/redis/rulestore"
)

const countTimeout = 30 * time.Second

// Pipeline is one pipeline's state.
type Pipeline struct {
	Name string    `json:"pipeline"`
	Kind spec.Kind `json:"kind"`
	Live *Version  `json:"live"`
	Held *Version  `json:"held,omitempty"`
	// Loading is a version that a run is loading, or left for the next to resume.
	Loading *Version `json:"loading,omitempty"`
	// Cursor is set for a tags pipeline.
	Cursor *Cursor `json:"cursor,omitempty"`
	// Stream is set for a pipeline with events or a topic, and Reconciled for rules.
	Stream     *Stream           `json:"stream,omitempty"`
	Reconciled *rulestore.Report `json:"last_reconcile,omitempty"`
	// AliasServes is the collection that answers through a vectors pipeline's alias.
	AliasServes string `json:"alias_serves,omitempty"`
	// Paused says that, since a rollback, new versions are held.
	Paused bool `json:"paused"`
	// FreshnessSeconds is now less the time that the live version covers, if that is known.
	FreshnessSeconds *int64 `json:"freshness_seconds"`
	// FreshnessLimitSeconds is zero where the pipeline sets no `freshness`.
	FreshnessLimitSeconds int64 `json:"freshness_limit_seconds,omitempty"`
	// Times has each of the latest run that had it. Once events or changes have been applied, EndToEnd is theirs.
	Times   receipt.Delays   `json:"times"`
	LastRun *receipt.Receipt `json:"last_run"`
	// Activity and Probe are filled in by internal/ops/monitor. Probe is nil until there has been one.
	Activity
	Probe *ledger.Probe `json:"probe,omitempty"`
	// DeadLetters counts those stored for the latest load.
	DeadLetters int64            `json:"dead_letters"`
	Alerts      []alerting.Alert `json:"alerts"`
	// Error says why the rest is incomplete.
	Error string `json:"error,omitempty"`
}

// Version is what people need to know of a version, an index, or something that a sync holds.
type Version struct {
	ID         string        `json:"version"`
	State      catalog.State `json:"state"`
	Rows       int64         `json:"rows"`
	Input      string        `json:"input,omitempty"`
	Alias      string        `json:"alias,omitempty"`
	Collection string        `json:"collection,omitempty"`
	// Space is that of the version's vectors, and Lists the number of its lists.
	Space       spec.Space      `json:"space,omitzero"`
	Lists       int64           `json:"lists,omitempty"`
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
		ID: v.ID, State: v.State, Rows: v.Review.Profile.Rows, Lists: v.Review.Profile.Lists, Input: v.Origin.Input, Covers: v.Review.Covers,
		PublishedAt: v.PublishedAt, Key: v.Key, Columns: v.Schema, Failed: v.Review.Failed, Space: v.Vector.Space,
	}
}

// LatestLoad returns the version whose dead letters matter now: the held one, or else the live one.
func LatestLoad(c *catalog.Catalog) *catalog.Version {
	return cmp.Or(c.Newest(catalog.Held), c.Newest(catalog.Live))
}

// Unknown returns what can be said of p without a store.
func Unknown(p spec.Pipeline) Pipeline {
	return Pipeline{Name: p.Name, Kind: p.Kind, FreshnessLimitSeconds: int64(p.Freshness.Seconds())}
}

// Of returns p's state as of now.
func Of(ctx context.Context, p spec.Pipeline, h stores.Pipeline, now time.Time) (s Pipeline, err error) {
	s = Unknown(p)
	if s.Alerts, err = h.Ledger.Alerts(ctx); err != nil {
		return s, err
	}
	if s.LastRun, err = lastRun(ctx, h.Ledger); err != nil {
		return s, err
	}
	latest, err := h.Ledger.Latest(ctx)
	if err != nil {
		return s, err
	}
	s.Times = latest.Delays
	switch p.Kind {
	case spec.Tags:
		err = s.addSync(ctx, p, h, now)
	case spec.Rules:
		err = s.addRules(ctx, p, h, now)
	default:
		if err = s.addVersions(ctx, h, now); err == nil && p.Realtime.IsSet() {
			err = s.addEvents(ctx, p.Realtime.Freshness, h, now)
		}
	}
	if err == nil {
		err = s.addSafety(ctx, h, now)
	}
	if s.Live != nil {
		s.judgeFreshness(p.Freshness, now)
	} else if err == nil && p.Freshness > 0 {
		message := fmt.Sprintf("nothing is live, and the limit is %s (see: feeder run %s)", p.Freshness, p.Name)
		s.Alerts = append(s.Alerts, alerting.Alert{Name: alerting.Stale, Message: message, Since: now})
	}
	return s, err
}

func lastRun(ctx context.Context, l *ledger.Ledger) (last *receipt.Receipt, err error) {
	receipts, err := l.Receipts(ctx, 1)
	if len(receipts) > 0 {
		last = &receipts[0]
	}
	return last, err
}

func (s *Pipeline) addVersions(ctx context.Context, h stores.Pipeline, now time.Time) error {
	c, err := h.Versions.Catalog(ctx)
	if err != nil {
		return err
	}
	s.Paused, s.Live, s.Held, s.Loading = c.Paused, Describe(c.Newest(catalog.Live)), Describe(c.Newest(catalog.Held)), Describe(c.Newest(catalog.Loading))
	if v := LatestLoad(&c); v != nil {
		s.DeadLetters, err = h.Ledger.Load(v.ID).CountDeadLetters(ctx)
	}
	if err == nil && h.Vectors != nil {
		if s.AliasServes, err = h.Vectors.Stray(ctx); s.AliasServes != "" {
			s.damaged("the alias serves "+s.AliasServes+", which the catalog in Redis does not know: it was lost, or has gone back in time", now)
			return nil
		}
	}
	if err != nil || s.Live == nil {
		return err
	}
	live := c.Newest(catalog.Live)
	if h.Vectors != nil {
		s.Live.Alias, s.Live.Collection = h.Vectors.Alias(), h.Vectors.CollectionName(live.ID)
	}
	// A collection that was found unloaded goes on loading, and status does not wait long for it.
	ctx, cancel := context.WithTimeout(ctx, countTimeout)
	defer cancel()
	count, err := h.Versions.Count(ctx, live.ID)
	if errors.Is(err, dataset.ErrVersionGone) || err == nil && count.Rows != live.Review.Keys {
		s.damaged("the target has lost rows of the live version", now)
		return nil
	}
	if err != nil || h.Vectors == nil {
		return err
	}
	if s.AliasServes, err = h.Vectors.Served(ctx, live); err == nil && s.AliasServes != s.Live.Collection {
		s.damaged("the alias serves "+cmp.Or(s.AliasServes, "nothing")+", not the live collection", now)
	}
	return err
}

func (s *Pipeline) damaged(how string, now time.Time) {
	s.Alerts = append(s.Alerts, alerting.Alert{Name: alerting.Damaged, Message: fmt.Sprintf("%s (see: feeder run %s)", how, s.Name), Since: now})
}

func (s *Pipeline) judgeFreshness(limit time.Duration, now time.Time) {
	stale := alerting.Alert{Name: alerting.Stale, Since: s.Live.PublishedAt, Message: "freshness is set, but nothing says what time the data covers; set covers"}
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
