package workers

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"go.temporal.io/sdk/client"

	"feeder/activities/rules"
	"feeder/internal/kafka/consumer"
	"feeder/internal/kind/features/realtime"
	"feeder/internal/kind/rule"
	"feeder/internal/kind/rule/ruleconsumer"
	"feeder/internal/site/stores"
	"feeder/internal/spec"
	"feeder/workflows"
)

const (
	// A resident workflow that has ended, or was terminated, is started again within residentCheck.
	residentCheck = time.Minute
	residentRetry = 2 * time.Second
)

// Bridges are a site's consumers. They also keep its resident workflows running.
type Bridges struct {
	site string
	// consumers has an entry for each pipeline with a resident workflow.
	consumers map[string]consumeFunc
	pollers   map[string]*poller
}

type consumeFunc func(context.Context, resident)

// NewBridges sets up the consumer of each pipeline that has a topic, and starts nothing.
func NewBridges(
	ctx context.Context, site string, pipelines []spec.Pipeline, s *stores.Stores, gateOf func(spec.Pipeline) stores.Gate, log *slog.Logger,
) (Bridges, error) {
	b := Bridges{site: site, consumers: map[string]consumeFunc{}, pollers: map[string]*poller{}}
	for _, p := range pipelines {
		if !p.IsResident() {
			continue
		}
		h, err := s.Of(ctx, p)
		if err != nil {
			return Bridges{}, err
		}
		consume, err := newConsumer(ctx, p, h, gateOf(p), log.With("pipeline", p.Name))
		if err != nil {
			return Bridges{}, err
		}
		b.consumers[p.Name] = consume
		b.pollers[p.Name] = &poller{pipeline: p, stores: h}
	}
	return b, nil
}

// Run joins the consumer groups and keeps the resident workflows running, until ctx ends. It needs Temporal for neither to begin.
func (b Bridges) Run(ctx context.Context, temporal client.Client) {
	var running sync.WaitGroup
	for pipeline, consume := range b.consumers {
		r := resident{temporal: temporal, site: b.site, pipeline: pipeline}
		running.Go(func() { consume(ctx, r) })
		running.Go(func() { r.keep(ctx) })
		running.Go(func() { b.pollers[pipeline].run(ctx, r) })
	}
	running.Wait()
}

func newConsumer(ctx context.Context, p spec.Pipeline, h stores.Pipeline, gate stores.Gate, log *slog.Logger) (consumeFunc, error) {
	if h.Topic == nil {
		return func(context.Context, resident) {}, nil
	}
	topic, err := h.Topic(ctx)
	if err != nil {
		return nil, err
	}
	if p.Kind == spec.Rules {
		feed, err := ruleconsumer.New(p, topic, h.Rules, h.Ledger)
		return func(ctx context.Context, r resident) {
			h.Consume(ctx, log, gate, func(ctx context.Context) { feed.Bridge(ctx, r, log) })
		}, err
	}
	writer, err := realtime.NewWriter(p, h.Features, h.Ledger.Realtime())
	return func(ctx context.Context, _ resident) {
		h.Consume(ctx, log, gate, func(ctx context.Context) { realtime.Consumer{Writer: writer, Topic: topic}.Run(ctx, log) })
	}, err
}

// A resident reaches one pipeline's long-lived workflow.
type resident struct {
	temporal       client.Client
	site, pipeline string
}

var _ ruleconsumer.Relay = resident{}

func (r resident) options() client.StartWorkflowOptions {
	return client.StartWorkflowOptions{
		ID: workflows.StreamID(r.site, r.pipeline), TaskQueue: workflows.TaskQueue(r.site), StaticSummary: r.pipeline + ": stream",
	}
}

func signal[T rules.Changes | workflows.PullRequest](ctx context.Context, r resident, name string, value T) error {
	options, in := r.options(), workflows.StreamInput{Pipeline: r.pipeline}
	_, err := r.temporal.SignalWithStartWorkflow(ctx, options.ID, name, value, options, workflows.StreamType, in)
	return err
}

func (r resident) Changes(ctx context.Context, batch rule.Batch, bytes int) error {
	return signal(ctx, r, workflows.ChangesSignal, rules.Changes{Batch: batch, Bytes: bytes})
}

func (r resident) Gap(ctx context.Context) error {
	return signal(ctx, r, workflows.PullSignal, workflows.PullRequest{Reason: workflows.ReasonGap})
}

func (r resident) keep(ctx context.Context) {
	for signal(ctx, r, workflows.PullSignal, workflows.PullRequest{Reason: workflows.ReasonStart}) != nil {
		if !consumer.Pause(ctx, residentRetry) {
			return
		}
	}
	for consumer.Pause(ctx, residentCheck) {
		// If it is running, this does nothing. If Temporal is down, the next check tries again.
		_, _ = r.temporal.ExecuteWorkflow(ctx, r.options(), workflows.StreamType, workflows.StreamInput{Pipeline: r.pipeline})
	}
}
