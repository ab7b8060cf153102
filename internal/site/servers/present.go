package servers

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"feeder/internal/fault"
	"feeder/internal/spec"
	"feeder/internal/store/redis/ledger"
)

const applyHint = "if the worker's config is the right one, run feeder apply with it"

// IsPresent fails with fault.Config unless p, from this worker's config, is the site's present pipeline.
// That is the one last applied, or a newer one that all workers have.
func (s Site) IsPresent(ctx context.Context, p spec.Pipeline) error {
	a, err := s.applied(ctx, p.Name)
	if err != nil {
		return err
	}
	if a.At.IsZero() {
		return s.agreed(ctx, p)
	}
	differences, err := s.differences(a.Pipeline)
	if err != nil {
		return err
	}
	settings := s.standingOf(a, differences)
	if settings.outdated {
		return a.refusal(settings)
	}
	switch stores := s.serversStanding(ctx, a, p); {
	case stores.outdated:
		return a.refusal(stores)
	case settings.differs == "" && stores.differs == "":
		return nil
	}
	return s.agreed(ctx, p)
}

// HasPresentServers is IsPresent for a run that only takes something back. It fails only if the site is known to have left p's servers.
func (s Site) HasPresentServers(ctx context.Context, p spec.Pipeline) error {
	a, err := s.applied(ctx, p.Name)
	if err != nil {
		return err
	}
	if stores := s.serversStanding(ctx, a, p); stores.outdated {
		return a.refusal(stores)
	}
	return nil
}

// Elsewhere returns a pipeline that this worker's config cannot give, if it was applied since or a live worker has it.
func (s Site) Elsewhere(ctx context.Context, name string) (_ spec.Pipeline, found bool) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	// What cannot be read leaves the run to fail with the worker's own error.
	if a, _ := s.applied(ctx, name); a.supersedes(s.Config) && !slices.Contains(s.Config.Names(), name) {
		return a.Pipeline, true
	}
	reports, _ := s.reports(ctx)
	for _, worker := range reports {
		if !isLive(worker) {
			continue
		}
		if p, has := worker.Config.Pipelines[name]; has {
			return p, true
		}
	}
	return spec.Pipeline{}, false
}

// applied returns the zero value if the pipeline has never been applied.
func (s Site) applied(ctx context.Context, name string) (a applied, err error) {
	if witness := s.Stores.Witness(); witness != nil {
		err = witness.Read(ctx, name, appliedNote, &a)
	}
	return a, err
}

func (a applied) explain(s standing) string {
	return fmt.Sprintf("older than the one applied at %s: %s; %s", a.At.Format(time.RFC3339), s.differs, applyHint)
}

func (a applied) refusal(s standing) error { return fault.Config.Errorf("it is %s", a.explain(s)) }

// agreed fails with fault.Config while a live worker has p differently.
func (s Site) agreed(ctx context.Context, p spec.Pipeline) error {
	reports, err := s.reports(ctx)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(reports)) {
		if !isLive(reports[name]) {
			continue
		}
		if how := s.disagreement(ctx, p, reports[name].Config); how != "" {
			return fault.Config.Errorf("worker %s disagrees with it: %s; %s", name, how, applyHint)
		}
	}
	witness := s.Stores.Witness()
	if witness == nil {
		return nil
	}
	polled, err := witness.Polled(ctx)
	if err != nil {
		return err
	}
	if names := Unreported(polled, reports, time.Now()); len(names) > 0 {
		return fault.Config.Errorf("worker %s takes the site's runs too, and does not report to this ledger, %s; %s",
			names[0], s.Config.Address(p, spec.LedgerRole), applyHint)
	}
	return nil
}

func (s Site) disagreement(ctx context.Context, ours spec.Pipeline, config *ledger.WorkerConfig) string {
	theirs, has := config.Pipelines[ours.Name]
	if !has {
		return "it has no such pipeline"
	}
	if how := s.OtherServer(ctx, ours, theirs); how != "" {
		return how
	}
	return Compare(untimed(ours), Host(), untimed(theirs)).Describe("here", "there")
}

func (s Site) reports(ctx context.Context) (map[string]ledger.Worker, error) {
	l, err := s.Stores.Ledger(ctx, "")
	if err != nil {
		return nil, err
	}
	return l.Workers(ctx)
}

func isLive(worker ledger.Worker) bool { return worker.Config != nil && worker.Silence <= GoneAfter }
