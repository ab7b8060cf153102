package step

import (
	"context"
	"errors"
	"runtime"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"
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

// The clock is that of synctest, so the waits are exact.
func TestLongStepsKeepAnotherPipelineWaitingOnlyWhenMemoryIsShort(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const pipelines = 20
		slots := NewSlots(2)
		slots.heap = func() uint64 { return uint64(len(slots.running)) * extraBelow / pipelines }
		take := func(pipeline string, chunk bool, patience time.Duration) (func(), error) {
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			return slots.acquire(ctx, pipeline, chunk)
		}
		var release func()
		for i := range pipelines {
			var err error
			if release, err = take(strconv.Itoa(i), false, time.Second); err != nil {
				t.Fatalf("beside %d long steps: %v", i, err)
			}
			if _, err := take(strconv.Itoa(i), false, time.Minute); (err == nil) != (i == 0) {
				t.Fatalf("the second task of pipeline %d: %v", i, err)
			}
		}
		if _, err := take("one-more", false, time.Minute); err == nil {
			t.Error("a step began though memory is short")
		}
		if _, err := take("tags", true, 0); err != nil {
			t.Error("extra slots have used up that of tags:", err)
		}
		release()
		if slots.total != 2+spareSlots+shortSlots {
			t.Errorf("the end of an extra slot left %d others", slots.total)
		}
	})
}

func TestExtraSlotsAreGivenOneAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slots := NewSlots(1)
		slots.total, slots.heap = 1+spareSlots, func() uint64 { return 0 }
		ctx, cancel := context.WithTimeout(t.Context(), 3*extraEvery+extraEvery/2)
		defer cancel()
		for i := range 100 {
			go func() { _, _ = slots.acquire(ctx, strconv.Itoa(i), false) }()
		}
		<-ctx.Done()
		synctest.Wait()
		if len(slots.running) != 3 {
			t.Errorf("%d steps have begun", len(slots.running))
		}
	})
}

func TestTheLiveHeapIsMeasured(t *testing.T) {
	held := make([]byte, 32<<20)
	runtime.GC()
	if liveHeap() < uint64(len(held)) {
		t.Errorf("the live heap has %d bytes", liveHeap())
	}
	runtime.KeepAlive(held)
}

func TestAFreeSlotGoesToThePipelineWithTheFewest(t *testing.T) {
	slots := NewSlots(4)
	slots.total, slots.running = 4, map[string]int{"a": 3, "b": 1}
	for _, pipeline := range []string{"a", "b"} {
		slots.waiting = append(slots.waiting, &slotRequest{pipeline: pipeline, granted: make(chan struct{})})
	}
	slots.release(&slotRequest{pipeline: "a"})
	if slots.running["a"] != 2 || slots.running["b"] != 2 {
		t.Errorf("running: %v", slots.running)
	}
}

func TestAWaitForASlotSpendsNoAttempt(t *testing.T) {
	const handedBack = 3
	slots, taken, worked := NewSlots(1), 0, 0
	slots.total, slots.heap = 1+spareSlots, func() uint64 { return extraBelow }
	step := New("try", spec.StepLoad, func(context.Context, *Attempt, None) (None, error) {
		worked++
		return None{}, errors.New("outage")
	}, Heavy)
	p := spec.Pipeline{Budget: map[spec.Step]spec.Budget{spec.StepLoad: {Attempts: 2, Attempt: 30 * time.Millisecond}}}
	try := func(ctx context.Context) (any, error) {
		taken++
		if taken == handedBack+1 {
			slots.release(&slotRequest{pipeline: "another"})
		}
		return step.take(ctx, Env{Slots: slots}, Run{Pipeline: p}, func(ctx context.Context, a *Attempt) (any, error) {
			return step.do(ctx, a, None{})
		})
	}
	env := new(testsuite.WorkflowTestSuite).NewTestWorkflowEnvironment().SetTestTimeout(time.Minute)
	env.SetWorkerOptions(worker.Options{DeadlockDetectionTimeout: time.Minute})
	env.RegisterActivity(try)
	env.ExecuteWorkflow(func(ctx workflow.Context) error {
		return workflow.ExecuteActivity(workflow.WithStartToCloseTimeout(ctx, time.Hour), try).Get(ctx, nil)
	})
	if env.GetWorkflowError() == nil || taken != handedBack+2 || worked != 2 {
		t.Errorf("the step was taken %d times and tried %d times, and ended with %v", taken, worked, env.GetWorkflowError())
	}
}
