package cli

import (
	"context"
	"fmt"
	"slices"

	"feeder/internal/run/receipt"
	"feeder/internal/site/servers"
	"feeder/internal/spec"
)

func (s site) servers() servers.Site { return servers.Site{Config: s.Config, Stores: s.stores} }

// given returns a pipeline as a run is to go by it: with this config's servers, and the same for its followers.
func (s site) given(ctx context.Context, name string, action receipt.Action) (spec.Pipeline, error) {
	p, err := s.Given(name)
	if err != nil {
		return p, err
	}
	p.Servers = s.servers().Identify(ctx, p)
	if action == receipt.DryRun || action.Undoes() {
		return p, nil
	}
	p.Followers = slices.Clone(p.Followers)
	for i, follower := range p.Followers {
		// A follower of which this process knows nothing is left to the workers.
		if next, err := s.given(ctx, follower.Name, receipt.Run); err == nil {
			p.Followers[i].Given = &next
		}
	}
	return p, nil
}

// recognise fails if this config's stores do not know a run that has published. That catches
// other servers which could not be told from this config's beforehand, such as two empty ones.
func (s site) recognise(ctx context.Context, p spec.Pipeline, r receipt.Receipt, ownWorker bool) error {
	elsewhere := fmt.Errorf("another worker of site %s did this run, on other servers than this config's; stop it, or change site", s.Site)
	switch {
	case r.Times.Confirmed.IsZero():
		return nil
	case p.Kind.Versioned() && s.servers().StillBlank(ctx, p):
		return elsewhere
	case !ownWorker || len(r.Warnings) > 0:
		return nil
	}
	ledger, err := s.stores.Ledger(ctx, r.Pipeline)
	if err != nil {
		return err
	}
	receipts, err := ledger.Receipts(ctx, 10)
	if err == nil && !slices.ContainsFunc(receipts, func(stored receipt.Receipt) bool { return stored.Run == r.Run }) {
		return elsewhere
	}
	return err
}
