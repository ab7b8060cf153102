package monitor

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"feeder/internal/run/alerting"
	"feeder/internal/run/receipt"
	"feeder/internal/site/servers"
	"feeder/internal/spec"
	"feeder/internal/store/redis/ledger"
)

// judgeSetup adds the alerts about what runs the pipelines: Temporal's schedules, and the workers' configs.
func (s *Site) judgeSetup(ctx context.Context, v *view) {
	if s.Temporal == nil || !slices.ContainsFunc(v.pipelines, func(p polledPipeline) bool { return p.history.known }) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	var workers map[string]ledger.Worker
	site, unreadable := s.Stores.Ledger(ctx, "")
	if unreadable == nil {
		workers, unreadable = site.Workers(ctx)
	}
	// A config that its own file has overtaken is nothing to measure a worker by.
	current := !s.Config.Edited()
	for i := range v.pipelines {
		p := &v.pipelines[i]
		if !p.history.known {
			continue
		}
		err := unreadable
		if err == nil {
			s.judgeWorkers(ctx, p, workers, current, v.at)
			err = p.judgeSchedules(ctx, v.at)
		}
		if err == nil && v.temporal == nil {
			err = p.judgeResident(ctx, s.Config.Monitor().NoProgressAfter, v.at)
		}
		if p.err == nil {
			p.err = err
		}
		p.Alerts = slices.Clip(p.Alerts)
	}
}

func (s *Site) judgeWorkers(ctx context.Context, p *polledPipeline, workers map[string]ledger.Worker, current bool, now time.Time) {
	var found []string
	// A worker with another ledger is known only to Temporal.
	if current {
		for _, name := range servers.Unreported(p.Workers, workers, now) {
			found = append(found, "worker "+name+" takes the site's runs and does not report to this ledger: "+
				"it uses another Redis, or cannot reach this one")
		}
	}
	var first *spec.Pipeline
	for _, name := range slices.Sorted(maps.Keys(workers)) {
		worker := workers[name]
		if worker.Config == nil || worker.Silence > servers.GoneAfter {
			continue
		}
		theirs, has := worker.Config.Pipelines[p.Name]
		var how string
		switch {
		case worker.Config.Refused != "":
			how = "it keeps its old config, as the edited one was refused: " + worker.Config.Refused
		case !current:
		case !has:
			how = "it has no such pipeline"
		default:
			how = s.difference(ctx, p.Name, theirs, first)
			first = &theirs
		}
		if how != "" {
			found = append(found, fmt.Sprintf("worker %s: %s", name, how))
		}
	}
	const shown = 3
	if len(found) > shown {
		found = append(found[:shown], fmt.Sprintf("and %d more", len(found)-shown))
	}
	if len(found) > 0 {
		p.Alerts = append(p.Alerts, alerting.Alert{Name: alerting.Config, Message: strings.Join(found, "; "), Since: now})
	}
}

// difference says how a worker's pipeline differs from this config's or, where unset variables hide that, from another worker's.
func (s *Site) difference(ctx context.Context, name string, theirs spec.Pipeline, another *spec.Pipeline) string {
	ours, err := s.Config.Given(name)
	if err != nil {
		return err.Error()
	}
	site := servers.Site{Config: s.Config, Stores: s.Stores}
	if how := site.OtherServer(ctx, ours, theirs); how != "" {
		return how
	}
	differences := servers.Compare(ours, servers.Host(), theirs)
	if len(ours.Unset) == 0 {
		return differences.Describe("here", "there")
	}
	differences = differences.Under("kind", "target", "key", "schedule", "freshness", "keep", "budget")
	if len(differences) > 0 || another == nil {
		return differences.Describe("here", "there")
	}
	return servers.Compare(*another, servers.HostOf(*another), theirs).Describe("on another worker", "there")
}

// judgeSchedules alerts while Temporal lacks what is to start the pipeline's runs.
//
// A schedule that the config names is missed at once. Default schedules and the resident workflow
// are missed only if `feeder apply` has once made them, as a project that is run by hand never asked for them.
func (p *polledPipeline) judgeSchedules(ctx context.Context, now time.Time) error {
	defaults := map[receipt.Action]string{receipt.Reconcile: spec.DefaultReconcileCron, receipt.Realtime: spec.DefaultRealtimeCron}
	var missing []string
	named := false
	for _, s := range p.Schedules {
		if !s.Applied {
			missing = append(missing, fmt.Sprintf("the %s schedule %q", s.Action, s.Cron))
			named = named || s.Cron != defaults[s.Action]
		}
	}
	if p.ResidentMissing {
		missing = append(missing, "the resident workflow")
	}
	if len(missing) == 0 {
		return nil
	}
	if !named {
		if applied, err := p.ledger.Applied(ctx); !applied {
			return err
		}
	}
	message := "Temporal lacks " + strings.Join(missing, " and ") + ", so runs that are due do not start (see: feeder apply)"
	p.Alerts = append(p.Alerts, alerting.Alert{Name: alerting.Schedule, Message: message, Since: now})
	return nil
}

const (
	// minUnwatched is more than workers leave between two polls of a stream.
	minUnwatched = 10 * time.Second
	// pollSlack allows for the clocks of Temporal's machine and this one.
	pollSlack = 5 * time.Second
)

// judgeResident alerts when no worker polls after a resident workflow. That sleeps while it is idle, so no task of it is seen to wait.
func (p *polledPipeline) judgeResident(ctx context.Context, after time.Duration, now time.Time) error {
	alerted := slices.ContainsFunc(p.Alerts, func(a alerting.Alert) bool { return a.Name == alerting.NoProgress })
	if !p.spec.IsResident() || p.ResidentMissing || alerted {
		return nil
	}
	unwatched, err := p.ledger.PollLease(p.Name).Lapsed(ctx)
	if err != nil || unwatched <= max(after, minUnwatched) {
		return err
	}
	since := now.Add(-unwatched)
	for _, polled := range p.Workers {
		if polled.After(since.Add(pollSlack)) {
			return nil // it is the ledger that has been away
		}
	}
	message := fmt.Sprintf("no worker has taken the resident workflow for %s (see: feeder worker)", unwatched.Truncate(time.Second))
	p.Alerts = append(p.Alerts, alerting.Alert{Name: alerting.NoProgress, Message: message, Since: since.Add(after)})
	return nil
}
