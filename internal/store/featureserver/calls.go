// Package featureserver offers a features.Store over HTTP, and implements one on top of that offer.
// docs/reference/serving.md describes the exchange.
package featureserver

import (
	"encoding/json"
	"time"

	"feeder/internal/kind/features"
	"feeder/internal/run/catalog"
	"feeder/internal/run/dataset"
	"feeder/internal/spec"
)

const (
	// Path is followed by the name of a call.
	Path = "/v1/store/"

	// callHeader repeats the call's name in a reply, which tells that from a proxy's or another service's.
	callHeader  = "Feeder-Call"
	contentType = "application/x-gob"

	maxRequestBytes = 64 << 20
	maxReplyBytes   = 512 << 20
)

// A call is the name of one method of a store, with the types that both ends must agree on.
// Their fields' names are part of the protocol.
type call[In, Out any] string

const (
	callLive     call[string, document[*catalog.Version]] = "live"
	callCatalog  call[none, document[catalog.Catalog]]    = "catalog"
	callRead     call[readArgs, []dataset.Entity]         = "read"
	callCount    call[string, dataset.Count]              = "count"
	callBegin    call[document[catalog.Version], none]    = "begin-batch-update"
	callBatch    call[batchArgs, none]                    = "batch-update"
	callSeal     call[string, none]                       = "seal"
	callRecord   call[recordArgs, none]                   = "record"
	callCommit   call[catalog.Commit, none]               = "commit-batch-update"
	callRollback call[catalog.Rollback, none]             = "rollback-batch-update"
	callDiscard  call[discardArgs, none]                  = "discard"
	callSettle   call[settleArgs, none]                   = "settle"
	callRetire   call[time.Duration, none]                = "retire"

	callRealtime     call[[]features.Event, []features.Outcome] = "realtime-update"
	callReadRealtime call[readRealtimeArgs, features.Changes]   = "read-realtime"
	callProgress     call[none, map[string]features.Progress]   = "progress"
	callSaveProgress call[progressArgs, none]                   = "save-progress"
	callRaiseFloor   call[time.Time, catalog.Increments]        = "raise-floor"
	callSweep        call[string, string]                       = "sweep"
	callCountEvents  call[none, []features.BucketCount]         = "count-events"
	callAdopt        call[spec.Reading, none]                   = "adopt"

	callOpenTrail     call[features.Trail, features.Mark] = "open-trail"
	callAppend        call[appendArgs, appendReply]       = "append"
	callCheckpoint    call[checkpointArgs, bool]          = "checkpoint"
	callAwaitReplicas call[none, none]                    = "await-replicas"
)

type (
	none = struct{}

	readArgs struct {
		Version string
		Keys    []string
	}
	batchArgs struct {
		Version string
		Batch   *features.Batch
	}
	recordArgs struct {
		Version string
		Turn    catalog.FencingToken
		Review  document[catalog.Review]
	}
	discardArgs struct {
		Version string
		Turn    catalog.FencingToken
	}
	settleArgs struct {
		Version string
		Keep    int
	}
	readRealtimeArgs struct{ Keys, Recent []string }
	progressArgs     struct {
		Part     string
		Progress features.Progress
		Drop     []string
	}
	appendArgs struct {
		Trail  features.Trail
		Events []features.Event
	}
	appendReply struct {
		Last     []int64
		Outcomes []features.Outcome
	}
	checkpointArgs struct {
		Trail features.Trail
		Mark  features.Mark
	}
)

// A document travels as the JSON that a catalog stores. A gob would turn a pointer to zero into nil.
type document[T any] struct{ value T }

func (d document[T]) MarshalBinary() ([]byte, error)     { return json.Marshal(d.value) }
func (d *document[T]) UnmarshalBinary(data []byte) error { return json.Unmarshal(data, &d.value) }
