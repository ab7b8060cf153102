package step

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"go.temporal.io/sdk/activity"

	"feeder/internal/fault"
	"feeder/internal/kafka/consumer"
	"feeder/internal/run/alerting"
	"feeder/internal/site/servers"
	"feeder/internal/spec"
)

// declinedPause gives another worker the chance to take a step, and this one the time to read an edited config.
const declinedPause = time.Second

// OtherConfigError says that this worker's config does not fit a run. Another worker's may.
type OtherConfigError struct{ Why error }

func (e *OtherConfigError) Error() string {
	return fmt.Sprintf("worker %d@%s has another config: %v "+
		"(give the site's workers this config; if it is another project's, give it a site of its own)", os.Getpid(), servers.Host(), e.Why)
}

// take makes an attempt under the worker's latest config, unless that leads to other servers than the run's.
func (s Definition) take(ctx context.Context, env Env, run Run, do work) (out any, err error) {
	p := run.Pipeline
	budget, tries := p.BudgetFor(s.Budget), newTally(ctx)
	leave, err := s.admit(ctx, env.Slots, p, tries)
	if err != nil {
		return out, err
	}
	defer leave()
	if env.Latest != nil {
		if p.Kind == "" {
			env.awaitReload(ctx)
		}
		var release func()
		env, release = env.Latest()
		defer release()
	}
	err = env.Reach(ctx, p, s.readsSource(), false)
	if err == nil {
		err = tries.overdrawn(budget)
	}
	if err == nil {
		out, err = s.attempt(ctx, env, run, tries, do)
	}
	if _, declined := errors.AsType[*OtherConfigError](err); !declined {
		return out, tries.verdict(ctx, s.Budget, budget, err)
	}
	if !tries.IsLast(budget) {
		return out, retryAfter(declinedPause, Transient, err.Error())
	}
	if s.Budget == spec.StepFinish {
		err = env.RaiseFailure(ctx, p.Name, err)
	}
	return out, temporalError(fault.Config.Errorf("%w", err))
}

// awaitReload lets a run that begins just after an edit go by the edited file. It gives up on an edit that the worker has refused.
func (e Env) awaitReload(ctx context.Context) {
	const timeout, pause = 3 * time.Second, 50 * time.Millisecond
	for began := time.Now(); time.Since(began) < timeout; {
		latest, release := e.Latest()
		edited := latest.Config.Edited()
		release()
		if !edited || !consumer.Pause(ctx, pause) {
			return
		}
	}
}

func (s Definition) readsSource() bool {
	readers := []spec.Step{spec.StepWait, spec.StepFetch, spec.StepValidate, spec.StepReconcile, spec.StepRealtime}
	return s.Is(Heavy) || slices.Contains(readers, s.Budget)
}

// Site returns the servers that this worker's config leads to.
func (e Env) Site() servers.Site { return servers.Site{Config: e.Config, Stores: e.Stores} }

// Reach fails unless this worker reaches the stores that p names and, if asked, its sources. No step reads data from Kafka.
func (e Env) Reach(ctx context.Context, p spec.Pipeline, sources, fresh bool) error {
	for _, server := range p.Servers {
		needed := server.Role.IsStore() || sources && server.Role != spec.TopicRole
		if !needed {
			continue
		}
		err := e.Site().Reach(ctx, p, server, fresh)
		if _, mismatch := errors.AsType[*servers.MismatchError](err); mismatch {
			return &OtherConfigError{err}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// RaiseFailure alerts in this worker's ledger for a run that cannot file its receipt, and so would fail unseen.
func (e Env) RaiseFailure(ctx context.Context, pipeline string, failure error) error {
	l, err := e.Stores.Ledger(ctx, pipeline)
	if err == nil {
		run, now := activity.GetInfo(ctx).WorkflowExecution, time.Now().UTC()
		err = l.Raise(ctx, alerting.Alert{Name: alerting.Failed, Message: failure.Error(), Since: now, Workflow: run.ID, Run: run.RunID})
	}
	return errors.Join(failure, err)
}
