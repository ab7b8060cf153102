package versions

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/activity"

	"feeder/activities/step"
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
func confirm(ctx context.Context, a *step.Attempt, id string) (step.None, error) {
	live, err := a.Stores.Versions.Live(ctx)
	if err != nil && !errors.Is(err, dataset.ErrNothingLive) {
		return step.None{}, err
	}
	replaced := fault.Superseded.Errorf("version %s is no longer live: a rollback or another run replaced it", id)
	if live == nil || live.ID != id {
		return step.None{}, replaced
	}
	restored, err := a.Stores.Behind(ctx)
	if err != nil {
		return step.None{}, err
	}
	if restored {
		return step.None{}, fault.Superseded.Errorf("version %s is live only because Redis was restored (see: feeder status %s)",
			id, a.Pipeline.Name)
	}
	keys := checks.Keys(live.Review.Profile.Probes)
	read, err := dataset.Get(ctx, a.Stores.Versions, keys)
	if err != nil {
		return step.None{}, err
	}
	if read.Version.ID != id {
		return step.None{}, replaced
	}
	if err := dataset.Match(live, live.Review.Profile.Probes, read.Entities); err != nil {
		return step.None{}, err
	}
	if err := kindOf(a).confirmAlias(ctx, live); err != nil {
		return step.None{}, err
	}
	if err := askDeployed(ctx, a, id, keys[:min(len(keys), askedKeys)]); err != nil {
		return step.None{}, err
	}
	if err := a.Stores.Versions.Settle(ctx, id, a.Pipeline.Keep.Versions); err != nil {
		return step.None{}, err
	}
	consumer.Note(ctx, a.Stores.Remember)
	return step.None{}, nil
}

// askDeployed fails unless the service at confirm.url, if there is one, serves the keys from that version.
func askDeployed(ctx context.Context, a *step.Attempt, id string, keys []string) error {
	service, err := a.Env.Config.Deployed(a.Pipeline)
	switch {
	case err != nil && a.Run.Action == receipt.Rollback:
		return fault.Refused.Errorf("confirm.url cannot be asked: %w", err)
	case err != nil:
		// It is worth a retry, which may go to a worker that has the settings.
		return errors.New("confirm.url cannot be asked: " + err.Error())
	case service.URL == "":
		return nil
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: service.TLS, DisableKeepAlives: true}
	deployed := featureapi.Client{URL: service.URL, Token: service.Token.Reveal(), HTTP: &http.Client{Transport: transport}}
	a.Report(receipt.Progress{Doing: "asking " + a.Pipeline.Confirm.URL})
	if err := deployed.Expect(ctx, a.Pipeline.Name, id, keys); err != nil {
		return fmt.Errorf("%s: %w", a.Pipeline.Confirm.URL, err)
	}
	return nil
}

// author names this run in a switch that it makes.
func author(ctx context.Context, a *step.Attempt) catalog.Author {
	return catalog.Author{Workflow: activity.GetInfo(ctx).WorkflowExecution.ID, Run: a.Run.ID}
}

// Unconfirmed is a live version whose run can no longer confirm it. It is zero if there is none.
type Unconfirmed struct {
	step.Summary
	// Workflow made the switch, which was a rollback if RolledBack is set.
	Workflow   string `json:"workflow_id,omitempty"`
	RolledBack bool   `json:"rolled_back,omitempty"`
}

// findUnconfirmed also frees the lease of the run that has ended, which would otherwise have to expire.
func findUnconfirmed(ctx context.Context, a *step.Attempt, _ step.None) (Unconfirmed, error) {
	c, err := a.Stores.Standing(ctx)
	if err != nil || c.Unconfirmed == nil || c.Lost != nil {
		return Unconfirmed{}, err
	}
	by, rolledBack := *c.Unconfirmed, c.RolledBackBy != ""
	// A rollback holds no lease and is never switched back, so it does no harm to confirm one twice.
	// With the lease in hand, this run is the only one that can confirm a publish.
	if !rolledBack && a.Run.Leased.Turn == 0 {
		if going, err := isRunning(ctx, by.Workflow); err != nil || going {
			return Unconfirmed{}, err
		}
		if err := a.Ledger.Release(ctx, by.Run); err != nil {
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
	return state.Status == enums.WORKFLOW_EXECUTION_STATUS_RUNNING, nil
}
