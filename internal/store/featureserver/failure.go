package featureserver

import (
	"errors"
	"net/http"

	"feeder/internal/fault"
	"feeder/internal/kind/features"
	"feeder/internal/run/dataset"
)

// sentinels are the errors that callers test for, by their names on the wire.
var sentinels = map[string]error{"NothingLive": dataset.ErrNothingLive, "VersionGone": dataset.ErrVersionGone}

// failure is the JSON body of every reply but a 200.
type failure struct {
	Message string     `json:"error"`
	Kind    fault.Kind `json:"kind,omitempty"`
	Is      string     `json:"is,omitempty"`
}

// backendError is an error in the words of the server behind a store.
type backendError interface {
	error
	RedisError()
}

// describe words a store's error for a caller. One that may name the backend's address, users or keys is withheld.
func describe(err error) (f failure, status int, withheld bool) {
	f = failure{Message: err.Error(), Kind: fault.KindOf(err)}
	for name, sentinel := range sentinels {
		if errors.Is(err, sentinel) {
			f.Is = name
		}
	}
	const seeLog = " (see: the log of feeder-serve)"
	switch _, fromBackend := errors.AsType[backendError](err); {
	case errors.Is(err, features.ErrMalformed):
		return f, http.StatusBadRequest, false
	case f.Kind == "" && f.Is == "":
		f.Message = "its store did not answer" + seeLog
		return f, http.StatusServiceUnavailable, true
	case f.Kind == fault.Corrupt:
		f.Message, withheld = "its store has lost or damaged data"+seeLog, true
	case fromBackend:
		f.Message, withheld = "its store is out of memory, or refuses the server's credentials"+seeLog, true
	}
	return f, http.StatusConflict, withheld
}

// err is the inverse of describe.
func (f failure) err() error {
	var err error = &relayed{message: f.Message, is: sentinels[f.Is]}
	if f.Kind != "" {
		err = f.Kind.Errorf("%w", err)
	}
	return err
}

type relayed struct {
	message string
	is      error
}

func (e *relayed) Error() string { return e.message }
func (e *relayed) Unwrap() error { return e.is }
