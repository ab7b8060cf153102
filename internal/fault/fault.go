// Package fault lets an adapter say that trying again cannot help. An error
// that carries no Kind is transient and is retried within its step's budget.
package fault

import (
	"errors"
	"fmt"
	"net/url"
)

// Kind names a way in which a run ends badly. It is the failure's type in Temporal.
type Kind string

const (
	// Config means that the pipeline or a connection is set up wrongly.
	Config Kind = "Config"
	// BadInput means that the source is broken, or changed while it was read.
	BadInput Kind = "BadInput"
	// NotReady means that the input which the run needs has not landed.
	NotReady Kind = "NotReady"
	// Refused means that going on would be unsafe or makes no sense.
	Refused Kind = "Refused"
	// Superseded means that another run or a rollback got there first.
	Superseded Kind = "Superseded"
	// Corrupt means that the target does not hold what was written to it.
	Corrupt Kind = "Corrupt"
	// Held means that a candidate failed a check and waits for an operator.
	Held Kind = "Held"
	// Differs means that reconciling found a difference and was not asked to repair it.
	Differs Kind = "Differs"
	// Stuck means that a step spent its budget on transient errors.
	Stuck Kind = "Stuck"
)

// Errorf formats an error as fmt.Errorf does and marks it with the kind.
func (k Kind) Errorf(format string, args ...any) error {
	return &kindError{kind: k, error: fmt.Errorf(format, args...)}
}

// KindOf returns the outermost kind in err's chain, or "" for a transient error.
func KindOf(err error) Kind {
	if e, ok := errors.AsType[*kindError](err); ok {
		return e.kind
	}
	return ""
}

type kindError struct {
	error
	kind Kind
}

func (e *kindError) Unwrap() error { return e.error }

// WithoutURL returns the cause of an HTTP client's error, which quotes a URL that may hold credentials.
func WithoutURL(err error) error {
	if e, ok := errors.AsType[*url.Error](err); ok {
		return e.Err
	}
	return err
}
