package featureserver

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"

	"feeder/internal/kind/features"
	"feeder/internal/run/catalog"
	"feeder/internal/run/dataset"
)

// routes has, by a call's name, what turns a request's body into the reply's.
type routes map[string]func(ctx context.Context, body []byte) ([]byte, error)

func answer[In, Out any](r routes, c call[In, Out], method func(context.Context, In) (Out, error)) {
	r[string(c)] = func(ctx context.Context, body []byte) ([]byte, error) {
		var in In
		if err := gob.NewDecoder(bytes.NewReader(body)).Decode(&in); err != nil {
			return nil, features.Malformed("the body is not that of the call %s: %v", c, err)
		}
		out, err := method(ctx, in)
		if err != nil {
			return nil, err
		}
		var reply bytes.Buffer
		err = gob.NewEncoder(&reply).Encode(out)
		return reply.Bytes(), err
	}
}

func perform[In any](r routes, c call[In, none], method func(context.Context, In) error) {
	answer(r, c, func(ctx context.Context, in In) (none, error) { return none{}, method(ctx, in) })
}

func routesOf(s features.Store) routes {
	r := routes{}
	answer(r, callLive, func(ctx context.Context, known string) (changed document[*catalog.Version], err error) {
		v, err := s.Live(ctx)
		if err == nil && v.ID != known {
			changed.value = v
		}
		return changed, err
	})
	answer(r, callCatalog, func(ctx context.Context, _ none) (document[catalog.Catalog], error) {
		c, err := s.Catalog(ctx)
		return document[catalog.Catalog]{c}, err
	})
	answer(r, callRead, func(ctx context.Context, a readArgs) ([]dataset.Entity, error) { return s.Read(ctx, a.Version, a.Keys) })
	answer(r, callCount, s.Count)
	perform(r, callBegin, func(ctx context.Context, v document[catalog.Version]) error { return s.BeginBatchUpdate(ctx, v.value) })
	perform(r, callBatch, func(ctx context.Context, a batchArgs) error {
		return s.BatchUpdate(ctx, a.Version, cmp.Or(a.Batch, new(features.Batch)))
	})
	perform(r, callSeal, s.Seal)
	perform(r, callRecord, func(ctx context.Context, a recordArgs) error { return s.Record(ctx, a.Version, a.Turn, a.Review.value) })
	perform(r, callCommit, s.CommitBatchUpdate)
	perform(r, callRollback, s.RollbackBatchUpdate)
	perform(r, callDiscard, func(ctx context.Context, a discardArgs) error { return s.Discard(ctx, a.Version, a.Turn) })
	perform(r, callSettle, func(ctx context.Context, a settleArgs) error { return s.Settle(ctx, a.Version, a.Keep) })
	perform(r, callRetire, s.Retire)

	answer(r, callRealtime, s.RealtimeUpdate)
	answer(r, callReadRealtime, func(ctx context.Context, a readRealtimeArgs) (features.Changes, error) {
		return s.ReadRealtime(ctx, a.Keys, a.Recent)
	})
	answer(r, callProgress, func(ctx context.Context, _ none) (map[string]features.Progress, error) { return s.Progress(ctx) })
	perform(r, callSaveProgress, func(ctx context.Context, a progressArgs) error {
		return s.SaveProgress(ctx, a.Part, a.Progress, a.Drop...)
	})
	answer(r, callRaiseFloor, s.RaiseFloor)
	answer(r, callSweep, s.Sweep)
	answer(r, callCountEvents, func(ctx context.Context, _ none) ([]features.BucketCount, error) { return s.CountEvents(ctx) })
	perform(r, callAdopt, s.Adopt)

	answer(r, callOpenTrail, s.OpenTrail)
	answer(r, callAppend, func(ctx context.Context, a appendArgs) (appendReply, error) {
		outcomes, err := s.Append(ctx, &a.Trail, a.Events)
		return appendReply{a.Trail.Last, outcomes}, err
	})
	answer(r, callCheckpoint, func(ctx context.Context, a checkpointArgs) (bool, error) { return s.Checkpoint(ctx, a.Trail, a.Mark) })
	perform(r, callAwaitReplicas, func(ctx context.Context, _ none) error { return s.AwaitReplicas(ctx) })
	return r
}
