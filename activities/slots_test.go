package activities

import (
	"context"
	"errors"
	"testing"
	"time"

	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/workflow"

	"feeder/internal/spec"
)

func TestSlotsAreBoundedAndLeaveRoomForOtherPipelines(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	slots := NewSlots(2)
	for i, c := range []struct {
		pipeline    string
		chunk, free bool
	}{
		{"a", false, true}, {"a", false, true}, {"a", false, false},
		{"b", false, true}, {"b", false, false},
		{"c", false, true}, {"d", false, false},
		{"tags", true, true}, {"more-tags", true, false},
	} {
		if _, err := slots.acquire(ended, c.pipeline, c.chunk); (err == nil) != c.free {
			t.Errorf("request %d, of %s: %v", i, c.pipeline, err)
		}
	}
}

func TestAFreeSlotGoesToThePipelineWithTheFewest(t *testing.T) {
	slots := NewSlots(4)
	slots.total, slots.running = 4, map[string]int{"a": 3, "b": 1}
	for _, pipeline := range []string{"a", "b"} {
		slots.waiting = append(slots.waiting, &slotRequest{pipeline: pipeline, granted: make(chan struct{})})
	}
	if slots.release("a"); slots.running["a"] != 2 || slots.running["b"] != 2 {
		t.Errorf("running: %v", slots.running)
	}
}

func TestAWaitForASlotSpendsNoAttempt(t *testing.T) {
	const handedBack = 3
	slots, taken, worked := NewSlots(1), 0, 0
	slots.total = 1 + spareSlots
	step := Step[None, None]{Name: "try", Budget: spec.StepLoad, Heavy: true, do: func(*session, context.Context, None) (None, error) {
		worked++
		return None{}, errors.New("outage")
	}}
	p := spec.Pipeline{Budget: map[spec.Step]spec.Budget{spec.StepLoad: {Attempts: 2, Attempt: 30 * time.Millisecond}}}
	try := func(ctx context.Context) (None, error) {
		if taken++; taken == handedBack+1 {
			slots.release("another")
		}
		return step.take(ctx, Env{Slots: slots}, Call[None]{Run: Run{Pipeline: p}})
	}
	env := new(testsuite.WorkflowTestSuite).NewTestWorkflowEnvironment().SetTestTimeout(time.Minute)
	env.RegisterActivity(try)
	env.ExecuteWorkflow(func(ctx workflow.Context) error {
		return workflow.ExecuteActivity(workflow.WithStartToCloseTimeout(ctx, time.Hour), try).Get(ctx, nil)
	})
	if env.GetWorkflowError() == nil || taken != handedBack+2 || worked != 2 {
		t.Errorf("the step was taken %d times and tried %d times, and ended with %v", taken, worked, env.GetWorkflowError())
	}
}
