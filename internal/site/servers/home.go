package servers

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"feeder/internal/fault"
	"feeder/internal/site/stores"
	"feeder/internal/spec"
	"feeder/internal/store/redis/ledger"
)

const (
	homeNote = "stores"
	// pollingFor is a little more than one of a worker's polls lasts.
	pollingFor = 75 * time.Second
	// clockSlack allows for the clocks of Temporal's machine and this one.
	clockSlack = 30 * time.Second
	// movedAfter is how long workers must have had a site to themselves for their stores to become its own.
	movedAfter = 10 * time.Minute
)

// Unreported names the workers that take a site's runs, by when they last polled, and do not report to its ledger.
func Unreported(polled map[string]time.Time, reports map[string]ledger.Worker, now time.Time) (names []string) {
	for _, name := range slices.Sorted(maps.Keys(polled)) {
		idle := now.Sub(polled[name])
		worker, reported := reports[name]
		if idle < pollingFor && (!reported || worker.Silence > idle+clockSlack) {
			names = append(names, name)
		}
	}
	return names
}

// MakeHome notes this config's stores as those that p's topic is to be read into.
func (s Site) MakeHome(ctx context.Context, notes stores.Notes, p spec.Pipeline) error {
	if p.Topic().Name == "" || s.Config.Address(p, spec.TargetRole) == "" {
		return nil
	}
	home := slices.DeleteFunc(s.Identify(ctx, p), func(server spec.Server) bool { return !server.Role.IsStore() })
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	return notes.Write(ctx, p.Name, homeNote, home)
}

// A Gate keeps a worker with other stores than the site's, or with older settings, from taking a share of a topic.
// It is not safe for concurrent use.
//
// A worker that has the site to itself passes, wherever its stores are. It takes nothing
// from another, as each store has its own offsets. So a move needs no further step.
type Gate struct {
	Site
	Witness  stores.Witness
	Pipeline spec.Pipeline

	refusal error
	// aloneSince is when this worker, away from the noted stores, was first seen to have no rival.
	aloneSince time.Time
	// outdated is the verdict on the worker's settings against those that were applied at appliedAt.
	outdated  error
	appliedAt time.Time
}

// Check fails with fault.Refused while the worker must not consume. While a server cannot be asked, the last answer stands.
func (g *Gate) Check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	if err := g.judge(ctx); err == nil || fault.KindOf(err) == fault.Refused {
		g.refusal = err
	}
	return g.refusal
}

func (g *Gate) judge(ctx context.Context) error {
	aloneSince := g.aloneSince
	g.aloneSince = time.Time{}
	if err := g.judgeSettings(ctx); err != nil {
		return err
	}
	var home []spec.Server
	if err := g.Witness.Read(ctx, g.Pipeline.Name, homeNote, &home); err != nil {
		return err
	}
	if len(home) == 0 {
		return g.settle(ctx)
	}
	away, err := g.awayFrom(ctx, home)
	if away == nil {
		return err
	}
	rivals, err := g.rivals(ctx)
	switch {
	case err != nil:
		return err
	case len(rivals) > 0:
		return fault.Refused.Errorf("the site's %s is %s, and this worker's is %s, while worker %s has other stores than this one "+
			"(give all workers one config; if the site has moved, see: feeder apply)", away.Wanted.Role, away.Wanted.Address, away.Own, rivals[0])
	case aloneSince.IsZero():
		aloneSince = time.Now()
	case time.Since(aloneSince) >= movedAfter:
		return g.settle(ctx)
	}
	g.aloneSince = aloneSince
	return nil
}

// settle makes the worker's stores the site's, unless the applied config has left them.
func (g *Gate) settle(ctx context.Context) error {
	err := g.HasPresentServers(ctx, g.Pipeline)
	if fault.KindOf(err) == fault.Config {
		return nil
	} else if err != nil {
		return err
	}
	return g.MakeHome(ctx, g.Witness, g.Pipeline)
}

// judgeSettings refuses a worker that would read events by older settings than the applied ones, since an event counts only once.
// Changes of rules are never held up, as they carry takedowns.
func (g *Gate) judgeSettings(ctx context.Context) error {
	if g.Pipeline.Kind != spec.Features {
		return nil
	}
	a, err := g.applied(ctx, g.Pipeline.Name)
	if err != nil {
		return err
	}
	if a.At.Equal(g.appliedAt) {
		return g.outdated
	}
	var outdated error
	if !a.At.IsZero() {
		differences, err := g.differences(a.Pipeline)
		if err != nil {
			return err
		}
		if settings := g.standingOf(a, differences.Under("key", "realtime")); settings.outdated {
			outdated = fault.Refused.Errorf("this worker's config is %s", a.explain(settings))
		}
	}
	g.outdated, g.appliedAt = outdated, a.At
	return outdated
}

// awayFrom returns nil if this worker reaches all of home, or if that cannot be told.
func (g *Gate) awayFrom(ctx context.Context, home []spec.Server) (*MismatchError, error) {
	for _, server := range home {
		err := g.Reach(ctx, g.Pipeline, server, false)
		if mismatch, is := errors.AsType[*MismatchError](err); is {
			return mismatch, nil
		} else if err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// rivals names the live workers that have another ledger than this one, or another target for the pipeline.
func (g *Gate) rivals(ctx context.Context) ([]string, error) {
	polled, err := g.Witness.Polled(ctx)
	if err != nil {
		return nil, err
	}
	reports, err := g.reports(ctx)
	if err != nil {
		return nil, err
	}
	names, own := Unreported(polled, reports, time.Now()), g.Identify(ctx, g.Pipeline)
	for _, name := range slices.Sorted(maps.Keys(reports)) {
		worker := reports[name]
		if isLive(worker) && otherTarget(own, worker.Config.Pipelines[g.Pipeline.Name].Servers) {
			names = append(names, name)
		}
	}
	return names, nil
}

func otherTarget(ours, theirs []spec.Server) bool {
	isTarget := func(server spec.Server) bool { return server.Role == spec.TargetRole }
	i, j := slices.IndexFunc(ours, isTarget), slices.IndexFunc(theirs, isTarget)
	return i >= 0 && j >= 0 && Differ(ours[i], theirs[j])
}
