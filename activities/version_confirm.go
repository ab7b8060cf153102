package activities

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/activity"

	"feeder/internal/fault"
	"feeder/internal/featureapi"
	"feeder/internal/kafka/consumer"
	"feeder/internal/run/catalog"
	"feeder/internal/run/checks"
	"feeder/internal/run/dataset"
	"feeder/internal/run/receipt"
)

// askedKeys is how many keys the deployed service is asked for.
const askedKeys = 8

// confirm fails, to be retried, until readers see the version. Then it can no longer be switched back.
func (s *session) confirm(ctx context.Context, id string) (None, error) {
	live, err := s.store.Live(ctx)
	if err != nil && !errors.Is(err, dataset.ErrNothingLive) {
		return None{}, err
	}
	replaced := fault.Superseded.Errorf("version %s is no longer live: a rollback or another run replaced it", id)
	if live == nil || live.ID != id {
		return None{}, replaced
	}
	if s.stores.Behind(ctx) {
		return None{}, fault.Superseded.Errorf("version %s is live only because Redis was restored (see: feeder status %s)", id, s.pipeline.Name)
	}
	keys := checks.Keys(live.Review.Profile.Probes)
	read, err := dataset.Get(ctx, s.store, keys)
	if err != nil {
		return None{}, err
	}
	if read.Version.ID != id {
		return None{}, replaced
	}
	if err := dataset.Match(live, live.Review.Profile.Probes, read.Entities); err != nil {
		return None{}, err
	}
	if s.stores.Vectors != nil {
		if err := s.confirmAlias(ctx, live); err != nil {
			return None{}, err
		}
	}
	if err := s.askDeployed(ctx, id, keys[:min(len(keys), askedKeys)]); err != nil {
		return None{}, err
	}
	if err := s.store.Settle(ctx, id, s.pipeline.Keep.Versions); err != nil {
		return None{}, err
	}
	consumer.Note(ctx, s.stores.Remember)
	return None{}, nil
}

// askDeployed fails unless the service at confirm.url, if there is one, serves the keys from that version.
func (s *session) askDeployed(ctx context.Context, id string, keys []string) error {
	service, err := s.env.Config.Deployed(s.pipeline)
	switch {
	case err != nil && s.run.Action == receipt.Rollback:
		return fault.Refused.Errorf("confirm.url cannot be asked: %w", err)
	case err != nil:
		// It is worth a retry, which may go to a worker that has the settings.
		return errors.New("confirm.url cannot be asked: " + err.Error())
	case service.URL == "":
		return nil
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: service.TLS, DisableKeepAlives: true}
	deployed := featureapi.Client{URL: service.URL, Token: service.Token.Reveal(), HTTP: &http.Client{Transport: transport}}
	s.report(receipt.Progress{Doing: "asking " + s.pipeline.Confirm.URL})
	if err := deployed.Expect(ctx, s.pipeline.Name, id, keys); err != nil {
		return fmt.Errorf("%s: %w", s.pipeline.Confirm.URL, err)
	}
	return nil
}

// author names this run in a switch that it makes.
func (s *session) author(ctx context.Context) catalog.Author {
	return catalog.Author{Workflow: activity.GetInfo(ctx).WorkflowExecution.ID, Run: s.run.ID}
}

// Unconfirmed is a live version whose run can no longer confirm it. It is zero if there is none.
type Unconfirmed struct {
	Summary
	// Workflow made the switch, which was a rollback if RolledBack is set.
	Workflow   string `json:"workflow_id,omitempty"`
	RolledBack bool   `json:"rolled_back,omitempty"`
}

// findUnconfirmed also frees the lease of the run that has ended, which would otherwise have to expire.
func (s *session) findUnconfirmed(ctx context.Context, _ None) (Unconfirmed, error) {
	c, err := s.stores.Standing(ctx)
	if err != nil || c.Unconfirmed == nil || c.Lost != nil {
		return Unconfirmed{}, err
	}
	by, rolledBack := *c.Unconfirmed, c.RolledBackBy != ""
	// A rollback holds no lease and is never switched back, so it does no harm to confirm one twice.
	// With the lease in hand, this run is the only one that can confirm a publish.
	if !rolledBack && s.run.Leased.Turn == 0 {
		if going, err := isRunning(ctx, by.Workflow); err != nil || going {
			return Unconfirmed{}, err
		}
		if err := s.ledger.Release(ctx, by.Run); err != nil {
			return Unconfirmed{}, err
		}
	}
	return Unconfirmed{Summary: summarise(c.Newest(catalog.Live)), Workflow: by.Workflow, RolledBack: rolledBack}, nil
}

// isRunning asks about the workflow's latest run, as a reset goes on in a new one.
func isRunning(ctx context.Context, workflow string) (bool, error) {
	state, err := activity.GetClient(ctx).DescribeWorkflow(ctx, workflow, "")
	if _, lost := errors.AsType[*serviceerror.NotFound](err); lost {
		return false, nil
	} else if err != nil {
		return false, fmt.Errorf("ask Temporal about workflow %s: %w", workflow, err)
	}
	return state.RawResponse.GetWorkflowExecutionInfo().GetStatus() == enums.WORKFLOW_EXECUTION_STATUS_RUNNING, nil
}
