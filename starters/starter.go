// Package starters starts a site's workflows, by hand or on a schedule, and follows them.
package starters

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"

	"feeder/internal/fault"
	"feeder/internal/run/receipt"
	"feeder/internal/spec"
	"feeder/workflows"
)

// Starter acts on one site.
type Starter struct {
	Client client.Client
	Site   string
	// Progress is told in a line what a run is doing. It must be set for Start.
	Progress func(line string)
}

// Request is what a command asks of a pipeline.
type Request struct {
	Action   receipt.Action
	Pipeline spec.Pipeline
	Operator receipt.Operator
	// AfterEarlier lets a run wait for an earlier run by hand to end. Without it, such a run is refused.
	AfterEarlier bool
	// Queue is set if the caller runs a worker on it, and so knows the pipeline as a worker would.
	Queue string
	// Given returns the pipeline that the run must go by, with its servers. It is called just before the run starts.
	// If it is nil, a run on Queue goes by Pipeline, and any other by a worker's config.
	Given func(context.Context) (spec.Pipeline, error)

	// Run has the options of a run, Repair belongs to reconciling, and Version to an operator's action.
	Run     workflows.RunInput
	Repair  bool
	Version string
}

// OwnQueue returns the queue for a command that brings its own worker. What publishes stays on the
// site's queue, where another worker can see it through. What only looks, or undoes, gets
// one to itself, so that its worker cannot pick up, and publish, some other run.
func (s Starter) OwnQueue(req Request) string {
	if req.Action == receipt.DryRun || req.Action == receipt.Reconcile && !req.Repair || req.Action.Undoes() {
		return workflows.TaskQueue(s.Site) + "/" + unique()
	}
	return workflows.TaskQueue(s.Site)
}

func unique() string { return strings.ToLower(rand.Text()[:8]) }

// Start starts the request's workflow. The end of ctx only ends the wait for an earlier run.
func (s Starter) Start(ctx context.Context, req Request) (*Run, error) {
	options := client.StartWorkflowOptions{
		ID:            s.id(req.Pipeline.Name, string(req.Action)),
		TaskQueue:     cmp.Or(req.Queue, workflows.TaskQueue(s.Site)),
		StaticSummary: req.Pipeline.Name + ": " + string(req.Action),
		Memo:          map[string]any{workflows.ByMemo: req.Operator.By, workflows.ReasonMemo: req.Operator.Reason},

		WorkflowExecutionErrorWhenAlreadyStarted: true,
	}
	// Runs by hand share an id, so that one whose command was killed is seen through by the next.
	if req.Action != receipt.Run {
		options.ID += "/" + unique()
	}
	if options.TaskQueue != workflows.TaskQueue(s.Site) {
		options.WorkflowExecutionTimeout = 24 * time.Hour // if the caller is killed, no other worker will end it
	}
	for {
		run, err := s.start(context.WithoutCancel(ctx), options, req)
		earlier, busy := errors.AsType[*serviceerror.WorkflowExecutionAlreadyStarted](err)
		switch {
		case err == nil:
			return &Run{starter: s, req: req, options: options, workflow: run}, nil
		case !busy:
			return nil, fmt.Errorf("start the workflow: %w", err)
		case !req.AfterEarlier:
			return nil, fault.Refused.Errorf("an earlier run is still going; try again when it has ended")
		}
		s.Progress("an earlier run is still going, and ends first")
		r, err := s.follow(ctx, s.Client.GetWorkflow(ctx, options.ID, earlier.RunId))
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if err == nil {
			s.Progress(strings.TrimSpace(fmt.Sprintf("the earlier run has ended: %s %s", r.Outcome, r.Version)))
		}
	}
}

func (s Starter) start(ctx context.Context, options client.StartWorkflowOptions, req Request) (client.WorkflowRun, error) {
	subject, err := req.subject(ctx)
	if err != nil {
		return nil, err
	}
	operator := map[receipt.Action]string{
		receipt.Approve:  workflows.ApproveType,
		receipt.Reject:   workflows.RejectType,
		receipt.Rollback: workflows.RollbackType,
	}
	if workflow, ok := operator[req.Action]; ok {
		return s.Client.ExecuteWorkflow(ctx, options, workflow, workflows.VersionInput{Subject: subject, Version: req.Version})
	}
	if req.Action == receipt.Reconcile {
		return s.Client.ExecuteWorkflow(ctx, options, workflows.ReconcileType, workflows.ReconcileInput{Subject: subject, Repair: req.Repair})
	}
	input := req.Run
	input.Subject, input.DryRun = subject, req.Action == receipt.DryRun
	return s.Client.ExecuteWorkflow(ctx, options, string(req.Pipeline.Kind), input)
}

func (req Request) subject(ctx context.Context) (subject workflows.Subject, err error) {
	p := req.Pipeline
	subject.Pipeline = p.Name
	if req.Given != nil {
		p, err = req.Given(ctx)
	}
	switch {
	case req.Queue != "":
		subject.Spec = &p
	case req.Given != nil:
		subject.Given = &p
	}
	return subject, err
}

// id joins with a slash, which no site or pipeline name holds.
func (s Starter) id(parts ...string) string { return s.Site + "/" + strings.Join(parts, "/") }

// HasWorker reports whether a worker has asked for the site's tasks in the last few minutes.
func (s Starter) HasWorker(ctx context.Context) (bool, error) {
	pollers, err := s.pollers(ctx)
	return len(pollers) > 0, err
}

// AwaitWorker allows for a worker that was started a moment ago. Without one, a workflow would wait for ever.
func (s Starter) AwaitWorker(ctx context.Context) error {
	const timeout, pause = 10 * time.Second, 100 * time.Millisecond
	for deadline := time.Now().Add(timeout); time.Now().Before(deadline); time.Sleep(pause) {
		if found, err := s.HasWorker(ctx); found || err != nil {
			return err
		}
	}
	return fmt.Errorf("no worker serves site %s: start one with feeder worker, or add --worker", s.Site)
}

// pollers returns when each worker last asked for the site's tasks, by its name.
func (s Starter) pollers(ctx context.Context) (map[string]time.Time, error) {
	queue, err := s.Client.DescribeTaskQueue(ctx, workflows.TaskQueue(s.Site), enums.TASK_QUEUE_TYPE_WORKFLOW)
	if err != nil {
		return nil, fmt.Errorf("ask Temporal for workers: %w", err)
	}
	pollers := map[string]time.Time{}
	for _, poller := range queue.GetPollers() {
		pollers[poller.GetIdentity()] = timeOf(poller.GetLastAccessTime())
	}
	return pollers, nil
}
