package console

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"feeder/internal/ops/engine"
	"feeder/internal/ops/status"
	"feeder/internal/run/checks"
	"feeder/internal/run/receipt"
	"feeder/internal/spec"
)

const (
	mostRuns    = 100
	mostLetters = 50
	readTimeout = 10 * time.Second
)

// history is a pipeline's receipts, newest first, and the one that the page shows in full.
type history struct {
	Runs   []receipt.Receipt
	Chosen receipt.Receipt
	// Events says that these are the runs of real-time partitions, and Gone that the run asked for is not among them.
	Events, Gone bool
}

// Link chooses a run.
func (h history) Link(r receipt.Receipt) string {
	query := url.Values{"run": {r.Run}}
	if h.Events {
		query.Set("events", "1")
	}
	return "?" + query.Encode() + "#run"
}

// choose falls back on the latest run that had something to do, as the others have little to show.
func (h *history) choose(run string) {
	i := slices.IndexFunc(h.Runs, func(r receipt.Receipt) bool { return r.Run == run })
	if i < 0 {
		h.Gone = run != ""
		i = max(0, slices.IndexFunc(h.Runs, func(r receipt.Receipt) bool { return r.Outcome != receipt.Unchanged }))
	}
	if i < len(h.Runs) {
		h.Chosen = h.Runs[i]
	}
}

func (h history) Charts() []chart        { return []chart{rowsChart(h), durationChart(h)} }
func (h history) Timeline() []lane       { return timeline(h.Chosen) }
func (h history) Counts() receipt.Counts { return counts(h.Chosen) }

func (history) Rows(r receipt.Receipt) int64         { return counts(r).Read }
func (history) Took(r receipt.Receipt) time.Duration { return r.Times.End.Sub(r.Times.Start) }

// Checks has the failed ones first.
func (h history) Checks() checks.Findings {
	others := slices.DeleteFunc(slices.Clone(h.Chosen.Findings), func(f checks.Finding) bool { return f.Failed })
	return append(h.Chosen.Findings.Failed(), others...)
}

// detail is a pipeline's page. Each part has its own error, so that a store that is down hides only what it holds.
type detail struct {
	attention
	Pipeline pipeline
	Spec     spec.Pipeline

	History  history
	Versions []*status.Version
	Letters  []engine.DeadLetter

	HistoryError, VersionsError, LettersError error
}

func (c *Console) pipeline(w http.ResponseWriter, r *http.Request) {
	p, err := c.Site.Config.Outline(r.PathValue("name"))
	if err != nil {
		c.missing(w, r)
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), readTimeout)
	defer cancel()
	query := r.URL.Query()
	d := detail{Spec: p, History: history{Events: query.Has("events") && p.Realtime.IsSet()}}
	var reads sync.WaitGroup
	reads.Go(func() { d.History.Runs, d.HistoryError = c.receipts(ctx, p, d.History.Events) })
	reads.Go(func() { d.Versions, d.VersionsError = c.versions(ctx, p) })
	reads.Go(func() { d.Letters, d.LettersError = c.deadLetters(ctx, p) })
	state := c.poll(ctx, p.Name)[0]
	d.Pipeline, d.attention = pipeline{state}, attend(state)
	reads.Wait()
	d.History.choose(query.Get("run"))
	// A pipeline that keeps no versions still has what is held and what is live.
	if len(d.Versions) == 0 {
		d.Versions = slices.DeleteFunc([]*status.Version{d.Pipeline.Held, d.Pipeline.Live}, func(v *status.Version) bool { return v == nil })
	}
	// Someone who has chosen a run is reading it.
	c.render(w, r, http.StatusOK, page{template: "pipeline", Title: p.Name, Live: !query.Has("run"), Body: d})
}

func (c *Console) receipts(ctx context.Context, p spec.Pipeline, events bool) ([]receipt.Receipt, error) {
	l, err := c.Site.Stores.Ledger(ctx, p.Name)
	if err != nil {
		return nil, err
	}
	if events {
		l = l.Realtime()
	}
	return l.Receipts(ctx, mostRuns)
}

func (c *Console) versions(ctx context.Context, p spec.Pipeline) ([]*status.Version, error) {
	h, err := c.Site.Stores.Target(ctx, p)
	if err != nil {
		return nil, err
	}
	kept, err := engine.New(p, h).Catalog(ctx)
	return status.Kept(kept), err
}

func (c *Console) deadLetters(ctx context.Context, p spec.Pipeline) ([]engine.DeadLetter, error) {
	all, err := engine.OpenDeadLetters(ctx, c.Site.Stores, p, "")
	if err != nil {
		return nil, err
	}
	first, _, err := all.List(ctx, mostLetters)
	return first, err
}
