package workers

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"go.temporal.io/sdk/client"

	"feeder/activities"
	"feeder/internal/realtime"
	"feeder/internal/rulefeed"
	"feeder/internal/rules"
	"feeder/internal/spec"
	"feeder/internal/stores"
	"feeder/internal/stream"
	"feeder/workflows"
)

const (
	// A resident workflow that has ended, or was terminated, is started again within residentCheck.
	residentCheck = time.Minute
	residentRetry = 2 * time.Second
)

// StartBridges joins the consumer group of each pipeline that has a topic, and keeps the resident workflows
// running. It needs Temporal for neither to begin. What it returns stops them and waits.
func StartBridges(ctx context.Context, temporal client.Client, site string, pipelines []spec.Pipeline, s *stores.Stores, log *slog.Logger) (stop func(), err error) {
	var running sync.WaitGroup
	ctx, cancel := context.WithCancel(ctx)
	stop = func() {
		cancel()
		running.Wait()
	}
	for _, p := range pipelines {
		if !p.IsResident() {
			continue
		}
		r := resident{temporal: temporal, site: site, pipeline: p.Name}
		consume, err := consumer(ctx, p, s, r, log.With("pipeline", p.Name))
		if err != nil {
			stop()
			return nil, err
		}
		running.Go(consume)
		running.Go(func() { r.keep(ctx) })
	}
	return stop, nil
}

func consumer(ctx context.Context, p spec.Pipeline, s *stores.Stores, r resident, log *slog.Logger) (func(), error) {
	h, err := s.Of(ctx, p)
	if err != nil || h.Topic == nil {
		return func() {}, err
	}
	topic, err := h.Topic(ctx)
	if err != nil {
		return nil, err
	}
	if p.Kind == spec.Rules {
		feed, err := rulefeed.New(p, topic, h.Rules, h.Ledger)
		return func() { feed.Bridge(ctx, r, log) }, err
	}
	writer, err := realtime.NewWriter(p, h.Features, h.Ledger.Realtime())
	return func() { realtime.Consumer{Writer: writer, Topic: topic}.Run(ctx, log) }, err
}

// A resident reaches one pipeline's long-lived workflow.
type resident struct {
	temporal       client.Client
	site, pipeline string
}

var _ rulefeed.Relay = resident{}

func (r resident) options() client.StartWorkflowOptions {
	return client.StartWorkflowOptions{ID: workflows.StreamID(r.site, r.pipeline), TaskQueue: workflows.TaskQueue(r.site), StaticSummary: r.pipeline + ": stream"}
}

func signal[T activities.Changes | workflows.PullRequest](ctx context.Context, r resident, name string, value T) error {
	options := r.options()
	_, err := r.temporal.SignalWithStartWorkflow(ctx, options.ID, name, value, options, workflows.StreamType, workflows.StreamInput{Pipeline: r.pipeline})
	return err
}

func (r resident) Changes(ctx context.Context, batch rules.Batch, bytes int) error {
	return signal(ctx, r, workflows.ChangesSignal, activities.Changes{Batch: batch, Bytes: bytes})
}

func (r resident) Gap(ctx context.Context) error {
	return signal(ctx, r, workflows.PullSignal, workflows.PullRequest{Reason: workflows.ReasonGap})
}

func (r resident) keep(ctx context.Context) {
	for signal(ctx, r, workflows.PullSignal, workflows.PullRequest{Reason: workflows.ReasonStart}) != nil {
		if !stream.Pause(ctx, residentRetry) {
			return
		}
	}
	for stream.Pause(ctx, residentCheck) {
		// If it is running, this does nothing. If Temporal is down, the next check tries again.
		_, _ = r.temporal.ExecuteWorkflow(ctx, r.options(), workflows.StreamType, workflows.StreamInput{Pipeline: r.pipeline})
	}
}
