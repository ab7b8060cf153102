package action

import (
	"context"
	"fmt"
	"slices"

	"go.temporal.io/sdk/client"

	"feeder/internal/run/receipt"
	"feeder/internal/spec"
	"feeder/starters"
	"feeder/workflows"
)

// Request asks for an action that is a workflow. Start sets Queue and Given.
type Request struct {
	starters.Request
	// TakeOver goes on even if another project has the pipeline.
	TakeOver bool
	// StartWorker is set by a caller that brings its own worker. The caller stops that worker once it has waited.
	StartWorker func(temporal client.Client, queue string) error
}

// Run is an action whose workflow has started. It goes on whether or not anybody waits for it.
type Run struct {
	site     Site
	projects *projects
	req      Request
	starter  starters.Starter
	workflow *starters.Run
}

// Start starts the request's workflow. Once it has, the end of ctx has no effect on it.
func (s Site) Start(ctx context.Context, req Request) (_ *Run, err error) {
	if err := checkOperator(req.Operator); err != nil {
		return nil, err
	}
	r := &Run{site: s, projects: &projects{Site: s}, req: req}
	if !req.TakeOver {
		if err := r.projects.check(ctx, req.Pipeline.Name); err != nil {
			return nil, err
		}
	}
	if r.ownWorker() {
		if r.req.Pipeline, err = s.forWorker(ctx, req); err != nil {
			return nil, err
		}
	}
	if r.starter, err = s.starter(ctx, req.Pipeline.Name); err != nil {
		return nil, err
	}
	r.req.Given = func(ctx context.Context) (spec.Pipeline, error) { return s.given(ctx, req.Pipeline.Name, req.Action) }
	if err := r.provideWorker(ctx); err != nil {
		return nil, err
	}
	if r.workflow, err = r.starter.Start(ctx, r.req.Request); err != nil {
		return nil, err
	}
	return r, nil
}

func (r *Run) ownWorker() bool { return r.req.StartWorker != nil }

func (r *Run) provideWorker(ctx context.Context) error {
	if !r.ownWorker() {
		return r.starter.AwaitWorker(ctx)
	}
	r.req.Queue = r.starter.OwnQueue(r.req.Request)
	if r.req.Queue != workflows.TaskQueue(r.site.Config.Site) {
		r.req.Given = nil // no other worker can take a step
	}
	return r.req.StartWorker(r.starter.Client, r.req.Queue)
}

// Wait returns the receipt, also of a run that fails or is held. If ctx ends first, the run goes on, and Wait may be called again.
func (r *Run) Wait(ctx context.Context) (receipt.Receipt, error) {
	return r.finish(ctx, r.workflow.Wait)
}

// WaitOrCancel is Wait for someone who can interrupt the run: if ctx ends, the run is cancelled and cleans up first.
func (r *Run) WaitOrCancel(ctx context.Context) (receipt.Receipt, error) {
	return r.finish(ctx, r.workflow.WaitOrCancel)
}

// finish waits for the workflow, and then records that this project has worked on the pipeline.
func (r *Run) finish(ctx context.Context, wait func(context.Context) (receipt.Receipt, error)) (receipt.Receipt, error) {
	result, err := wait(ctx)
	if err == nil {
		err = r.recognise(ctx, result)
	}
	if r.ownWorker() {
		r.starter.AwaitFollowers(ctx, result) // this may be the only worker
	}
	if err != nil {
		return result, err
	}
	if r.req.Action == receipt.Run && result.Error == "" {
		r.site.makeHome(ctx, r.starter, r.req.Pipeline)
	}
	if r.req.Action != receipt.DryRun && result.Outcome != receipt.Failed && result.Outcome != receipt.Cancelled {
		r.projects.claim(ctx, r.req.Pipeline.Name)
	}
	return result, nil
}

// forWorker returns the request's pipeline as a worker needs it, with its local services running.
func (s Site) forWorker(ctx context.Context, req Request) (p spec.Pipeline, err error) {
	p = req.Pipeline
	if !req.Action.Undoes() {
		if p, err = s.Config.Pipeline(p.Name); err != nil {
			return p, err
		}
	}
	_, err = s.Stores.Of(ctx, p)
	return p, err
}

// given returns a pipeline as a run is to go by it: with this config's servers, and the same for its followers.
func (s Site) given(ctx context.Context, name string, action receipt.Action) (spec.Pipeline, error) {
	p, err := s.Config.Given(name)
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
func (r *Run) recognise(ctx context.Context, result receipt.Receipt) error {
	const format = "another worker of site %s did this run, on other servers than this config's; stop it, or change site"
	p, elsewhere := r.req.Pipeline, fmt.Errorf(format, r.site.Config.Site)
	switch {
	case result.Times.Confirmed.IsZero():
		return nil
	case p.Kind.Versioned() && r.site.servers().StillBlank(ctx, p):
		return elsewhere
	case !r.ownWorker() || len(result.Warnings) > 0:
		return nil
	}
	l, err := r.site.Stores.Ledger(ctx, result.Pipeline)
	if err != nil {
		return err
	}
	receipts, err := l.Receipts(ctx, 10)
	if err == nil && !slices.ContainsFunc(receipts, func(stored receipt.Receipt) bool { return stored.Run == result.Run }) {
		return elsewhere
	}
	return err
}
