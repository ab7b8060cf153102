// Package monitor works out every alert of a site, probes what it serves, and tells the receivers.
package monitor

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"feeder/internal/config"
	"feeder/internal/ops/engine"
	"feeder/internal/ops/status"
	"feeder/internal/run/alerting"
	"feeder/internal/site/scenes"
	"feeder/internal/site/stores"
	"feeder/internal/spec"
	"feeder/internal/store/redis/ledger"
)

const (
	// readTimeout bounds the reading of all stores. It allows for the wait on a collection that is loading.
	readTimeout     = 40 * time.Second
	temporalTimeout = 10 * time.Second
	// atOnce is how many pipelines are read side by side.
	atOnce = 16
)

// Temporal is what a poll needs of it. It is called concurrently, and must return when ctx ends.
type Temporal interface {
	Activity(ctx context.Context, pipelines []spec.Pipeline) (map[string]status.Activity, error)
	Ended(ctx context.Context, workflow string) (bool, error)
	StartConfirm(ctx context.Context, pipeline string) error
}

// Site reads a site's state. That writes nothing, and is safe for concurrent use.
type Site struct {
	Config *config.Config
	Stores *stores.Stores
	// Temporal is nil for a config that has none.
	Temporal Temporal
	// TemporalUI is the base URL of links to runs. Empty makes none.
	TemporalUI string

	scenes scenes.Checker
}

// RunURL returns a run's page in the Temporal UI, or "" if there is none. Without a run it is the workflow's latest.
func (s *Site) RunURL(workflow, run string) string {
	if s.TemporalUI == "" || workflow == "" {
		return ""
	}
	page := s.workflowsURL() + "/" + url.PathEscape(workflow)
	if run != "" {
		page += "/" + url.PathEscape(run) + "/history"
	}
	return page
}

func (s *Site) workflowsURL() string {
	temporal, _ := s.Config.Temporal() // the links are only less exact without it
	return s.TemporalUI + "/namespaces/" + url.PathEscape(cmp.Or(temporal.Namespace, "default")) + "/workflows"
}

// RunbookURL returns an alert's entry in the runbook. Without `monitor.runbook` it is a path in Feeder's sources.
func (s *Site) RunbookURL(name alerting.Name) string {
	return cmp.Or(s.Config.Monitor().Runbook, "docs/runbook.md") + "#" + string(name)
}

// Poll returns the named pipelines, or all, each with every alert. It does not fail: a
// pipeline's Error says what could not be read, and raises the alert unreadable.
func (s *Site) Poll(ctx context.Context, names ...string) []status.Pipeline {
	v := s.poll(ctx, names)
	states := make([]status.Pipeline, len(v.pipelines))
	for i, p := range v.pipelines {
		states[i] = p.Pipeline
		if p.err != nil && v.temporal != nil {
			p.err = fmt.Errorf("%w; %w", p.err, v.temporal)
		}
		if err := cmp.Or(p.err, v.temporal); err != nil {
			states[i].Error, states[i].Alerts = err.Error(), append(states[i].Alerts, unreadable(err, v.at))
		}
	}
	return states
}

func unreadable(err error, now time.Time) alerting.Alert {
	return alerting.Alert{Name: alerting.Unreadable, Message: err.Error(), Since: now}
}

// A view is what one poll has found.
type view struct {
	at        time.Time
	pipelines []polledPipeline
	// temporal says why no pipeline has its activity.
	temporal error
	// ledger is set by a Watcher that could not reach it.
	ledger error
}

func (v view) failed() bool {
	return slices.ContainsFunc(v.pipelines, func(p polledPipeline) bool { return p.err != nil })
}

// A polledPipeline is a status, and what its alerts are worked out from.
type polledPipeline struct {
	status.Pipeline
	// err says why its stores could not all be read.
	err error
	// unwitnessed says that Temporal was too slow with the note by which a restore is noticed.
	unwitnessed bool

	spec    spec.Pipeline
	ledger  *ledger.Ledger
	history history
}

func (s *Site) poll(ctx context.Context, names []string) view {
	if len(names) == 0 {
		names = s.Config.Names()
	}
	v := view{at: time.Now().UTC(), pipelines: make([]polledPipeline, len(names))}
	var specs []spec.Pipeline
	for i, name := range names {
		p := &v.pipelines[i]
		if p.spec, p.err = s.Config.Outline(name); p.err == nil {
			specs = append(specs, p.spec)
		}
		p.Pipeline = status.Unknown(p.spec)
		p.Name = name
	}
	var (
		asking   sync.WaitGroup
		activity map[string]status.Activity
	)
	if s.Temporal != nil {
		asking.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, temporalTimeout)
			defer cancel()
			activity, v.temporal = s.Temporal.Activity(ctx, specs)
		})
	}
	reading, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	sideBySide(len(names), func(i int) {
		if p := &v.pipelines[i]; p.err == nil {
			p.err = s.read(reading, p, v.at)
		}
	})
	asking.Wait()
	// A Temporal that is down has its alert. One that is only slow must not hide a restore.
	sideBySide(len(names), func(i int) {
		if p := &v.pipelines[i]; p.unwitnessed && p.err == nil && v.temporal == nil {
			p.err = s.read(reading, p, v.at)
		}
	})
	for i := range v.pipelines {
		p := &v.pipelines[i]
		p.Activity = activity[p.Name]
		p.judge(s.Config.Monitor(), v.at)
		p.Alerts = slices.Clip(p.Alerts)
	}
	s.judgeSetup(ctx, &v)
	return v
}

// sideBySide calls do for each of n pipelines, and waits for them all.
func sideBySide(n int, do func(i int)) {
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i := range n {
		group.Go(func() error { do(i); return nil })
	}
	_ = group.Wait() // none returns an error
}

// read only glances at Temporal's note, unless that has been too slow already.
func (s *Site) read(ctx context.Context, p *polledPipeline, now time.Time) error {
	h, err := s.Stores.Of(ctx, p.spec)
	if err != nil {
		return err
	}
	if !p.unwitnessed {
		h = h.Glancing()
	}
	p.ledger = h.Ledger
	probe, err := h.Ledger.Probe(ctx)
	if err != nil {
		return err
	}
	if p.history, err = readHistory(ctx, p.spec, h.Ledger); err != nil {
		return err
	}
	p.Pipeline, err = engine.New(p.spec, h).Status(ctx, now)
	p.Probe, p.unwitnessed = probe, h.Unwitnessed()
	if err == nil {
		err = s.addUnconfirmed(ctx, p, h)
	}
	p.Alerts = append(p.Alerts, s.scenes.Alerts(ctx, s.Config, s.Stores, p.Name, now)...)
	return err
}
