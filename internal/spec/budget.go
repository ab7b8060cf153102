package spec

import (
	"cmp"
	"time"
)

// Step names an activity, and the budget that bounds it.
type Step string

// The steps of all workflows.
const (
	StepPrepare   Step = "prepare"
	StepWait      Step = "wait"
	StepLease     Step = "lease"
	StepFetch     Step = "fetch"
	StepLoad      Step = "load"
	StepSift      Step = "sift"
	StepIndex     Step = "index"
	StepWarm      Step = "warm"
	StepValidate  Step = "validate"
	StepPublish   Step = "publish"
	StepConfirm   Step = "confirm"
	StepRetire    Step = "retire"
	StepRollback  Step = "rollback"
	StepDiscard   Step = "discard"
	StepFinish    Step = "finish"
	StepWrite     Step = "write"
	StepAdvance   Step = "advance"
	StepReconcile Step = "reconcile"
	StepApply     Step = "apply"
	StepRealtime  Step = "realtime"
)

// Budget bounds a step. When any bound is passed for good, the run fails.
type Budget struct {
	// Attempt bounds one try.
	Attempt time.Duration `json:"attempt,omitempty"`
	// Stall ends a try that has made no progress for this long.
	Stall time.Duration `json:"stall,omitempty"`
	// Total bounds the step: all tries and shards, with their waits.
	Total time.Duration `json:"total,omitempty"`
	// Attempts bounds the number of tries. Zero leaves it to Total.
	Attempts int32 `json:"attempts,omitempty"`
	// Backoff is the first pause between tries. It doubles up to MaxBackoff.
	Backoff    time.Duration `json:"backoff,omitempty"`
	MaxBackoff time.Duration `json:"max_backoff,omitempty"`
}

const ms, sec, minute, hour = time.Millisecond, time.Second, time.Minute, time.Hour

var (
	quick    = Budget{Attempt: minute, Stall: 30 * sec, Total: 3 * minute, Attempts: 6, Backoff: sec, MaxBackoff: 15 * sec}
	medium   = Budget{Attempt: 15 * minute, Stall: 30 * sec, Total: 30 * minute, Attempts: 8, Backoff: sec, MaxBackoff: 30 * sec}
	long     = Budget{Attempt: 2 * hour, Stall: 30 * sec, Total: 4 * hour, Attempts: 10, Backoff: sec, MaxBackoff: minute}
	building = Budget{Attempt: 4 * hour, Stall: 20 * minute, Total: 4 * hour, Attempts: 6, Backoff: sec, MaxBackoff: minute}
	once     = Budget{Attempt: 5 * sec, Stall: 5 * sec, Total: 5 * sec, Attempts: 1}
	polling  = Budget{Attempt: 5 * minute, Stall: 30 * sec, Total: hour, Backoff: 250 * ms, MaxBackoff: 15 * sec}
	queueing = Budget{Attempt: hour, Stall: 30 * sec, Total: hour, Attempts: 6, Backoff: sec, MaxBackoff: 15 * sec}
	visible  = Budget{Attempt: minute, Stall: 30 * sec, Total: 2 * minute, Backoff: 250 * ms, MaxBackoff: 5 * sec}

	defaultBudgets = map[Step]Budget{
		StepPrepare:   quick,
		StepWait:      polling,
		StepLease:     queueing,
		StepFetch:     long,
		StepLoad:      long,
		StepSift:      long,
		StepIndex:     building,
		StepWarm:      building,
		StepValidate:  medium,
		StepPublish:   medium,
		StepConfirm:   visible,
		StepRetire:    medium,
		StepRollback:  quick,
		StepDiscard:   quick,
		StepFinish:    quick,
		StepWrite:     medium,
		StepAdvance:   quick,
		StepReconcile: long,
		StepApply:     once,
		StepRealtime:  long,
	}
)

// Steps returns the steps whose budget a pipeline of this kind may set, in the order they run.
func (k Kind) Steps() []Step {
	switch k {
	case Tags:
		return []Step{StepLease, StepFetch, StepValidate, StepWrite, StepConfirm, StepAdvance, StepReconcile, StepDiscard, StepFinish}
	case Rules:
		return []Step{StepLease, StepReconcile, StepDiscard, StepFinish}
	case Features:
		return []Step{
			StepLease, StepFetch, StepLoad, StepValidate, StepPublish,
			StepConfirm, StepRetire, StepRealtime, StepReconcile, StepRollback, StepDiscard, StepFinish,
		}
	case Vectors:
		return []Step{
			StepLease, StepFetch, StepSift, StepLoad, StepIndex, StepValidate, StepWarm, StepPublish,
			StepConfirm, StepRetire, StepReconcile, StepRollback, StepDiscard, StepFinish,
		}
	default:
		return []Step{
			StepLease, StepFetch, StepLoad, StepValidate, StepPublish,
			StepConfirm, StepRetire, StepReconcile, StepRollback, StepDiscard, StepFinish,
		}
	}
}

// LoadsInFetch reports whether the fetch step also fills the candidate, because only it can read that state of the source.
func (p Pipeline) LoadsInFetch() bool {
	return p.Kind.Versioned() && p.Source.Type() != "" && !p.Source.Can().Shards
}

// BudgetFor returns a step's budget, with the default for whatever the user left out.
// A default never undercuts a bound that the user set.
func (p Pipeline) BudgetFor(step Step) Budget {
	set, base := p.Budget[step], defaultBudgets[step]
	if step == StepWait {
		// Temporal makes no try whose pause would pass the total, so short pauses use all of it.
		base.Total = max(p.Wait, time.Second)
		base.MaxBackoff = min(base.MaxBackoff, base.Total/20)
	}
	if step == StepFetch && p.Kind == Tags || p.Kind == Rules && step == StepReconcile {
		base = medium
	}
	if step == StepFetch && p.LoadsInFetch() {
		for _, part := range []Budget{p.Budget[StepSift], p.Budget[StepLoad]} {
			base.Stall = max(base.Stall, part.Stall)
			base.Total = max(base.Total, part.Total, part.Attempt, part.Stall)
		}
		base.Attempt = cmp.Or(set.Total, base.Total) // a second try starts from nothing
	}
	if step == StepValidate && p.Kind == Vectors {
		base = long // it scans the whole source
	}
	if set.Total != 0 {
		base.Attempts = 0
	}
	backoff := cmp.Or(set.Backoff, min(base.Backoff, cmp.Or(set.MaxBackoff, base.Backoff)))
	return Budget{
		Attempt:    cmp.Or(set.Attempt, max(base.Attempt, set.Stall)),
		Stall:      cmp.Or(set.Stall, base.Stall),
		Total:      cmp.Or(set.Total, max(base.Total, set.Attempt, set.Stall, 4*set.Backoff)),
		Attempts:   cmp.Or(set.Attempts, base.Attempts),
		Backoff:    backoff,
		MaxBackoff: max(cmp.Or(set.MaxBackoff, base.MaxBackoff), backoff),
	}
}
