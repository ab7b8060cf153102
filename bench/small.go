package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"feeder/internal/run/receipt"
	"feeder/workflows"
)

const maxSmallRatio = 1.5

func emptyStep(context.Context) error { return nil }

func emptySteps(ctx workflow.Context, steps int) error {
	ctx = workflow.WithStartToCloseTimeout(ctx, time.Minute)
	for range steps {
		if err := workflow.ExecuteActivity(ctx, emptyStep).Get(ctx, nil); err != nil {
			return err
		}
	}
	return nil
}

// small measures a connected client's wait for a run on a running worker, and for a workflow of as many empty activities.
func (b *bench) small(ctx context.Context, rows, rounds int) error {
	const queue = "empty"
	idle := worker.New(b.temporal, queue, worker.Options{})
	idle.RegisterWorkflow(emptySteps)
	idle.RegisterActivity(emptyStep)
	if err := errors.Join(b.generateFeatures(ctx, rows), b.wipe(ctx), idle.Start()); err != nil {
		return err
	}
	defer idle.Stop()

	var (
		empty, ours measurement
		steps       int
	)
	_, err := b.withWorker(ctx, func(ctx context.Context) error {
		_, first, err := b.run(ctx, "users", rows, "--worker=false")
		if err != nil {
			return err
		}
		if steps, err = activitiesOf(ctx, b.temporal, first); err != nil {
			return err
		}
		await := func(queue string, workflow, input any) (measurement, error) {
			start := time.Now()
			run, err := b.temporal.ExecuteWorkflow(ctx, client.StartWorkflowOptions{TaskQueue: queue}, workflow, input)
			if err == nil {
				err = run.Get(ctx, nil)
			}
			return measurement{took: time.Since(start)}, err
		}
		bare := func() (measurement, error) { return await(queue, emptySteps, steps) }
		empty, ours, err = alternate(4*rounds+1, bare, func() (measurement, error) {
			command, _, err := b.run(ctx, "users", rows, "--worker=false", "--republish")
			if err != nil {
				return command, err
			}
			input := workflows.RunInput{Subject: workflows.Subject{Pipeline: "users"}, Republish: true}
			m, err := await(workflows.TaskQueue("default"), workflows.FeaturesType, input)
			m.whole = command.took
			return m, err
		})
		return err
	})
	if err != nil {
		return err
	}
	fmt.Printf("\nA run of %d rows: %s, and %s as a command. A workflow of %d empty steps: %s.\n",
		rows, ours.took.Round(time.Millisecond), ours.whole.Round(time.Millisecond), steps, empty.took.Round(time.Millisecond))
	return atMost("time against the empty steps", ours.took.Seconds()/empty.took.Seconds(), maxSmallRatio)
}

func activitiesOf(ctx context.Context, temporal client.Client, r receipt.Receipt) (n int, err error) {
	for history := temporal.GetWorkflowHistory(ctx, r.Workflow, r.Run, false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); history.HasNext(); {
		event, err := history.Next()
		if err != nil {
			return 0, err
		}
		if event.GetEventType() == enums.EVENT_TYPE_ACTIVITY_TASK_SCHEDULED {
			n++
		}
	}
	return n, nil
}
