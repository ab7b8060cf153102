package featureserver

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	neturl "net/url"
	"strings"
	"sync/atomic"
	"time"

	"feeder/internal/kind/features"
	"feeder/internal/run/catalog"
	"feeder/internal/run/dataset"
	"feeder/internal/spec"
)

// Store is one target's store behind a feature server. It is safe for concurrent use.
type Store struct {
	url, query, token string
	client            http.Client
	// live is the version last seen live. What readers need of it never changes, so the server does not send it again.
	live atomic.Pointer[catalog.Version]
}

var _ features.Store = (*Store)(nil)

// New returns the store of the named target on the server at url. It makes no call, and will follow no redirect.
func New(url, token string, client *http.Client, site string, kind spec.Kind, name string) *Store {
	query := neturl.Values{"site": {site}, "kind": {string(kind)}, "name": {name}}
	s := &Store{url: strings.TrimSuffix(url, "/"), query: query.Encode(), token: token, client: *client}
	s.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return s
}

// answered fails a reply that lacks one result for each thing asked.
func (s *Store) answered(got, want int, err error) error {
	if err == nil && got != want {
		return fmt.Errorf("feature server %s: it gave %d results, not %d", s.url, got, want)
	}
	return err
}

// Live implements dataset.View.
func (s *Store) Live(ctx context.Context) (*catalog.Version, error) {
	known, id := s.live.Load(), ""
	if known != nil {
		id = known.ID
	}
	switch changed, err := callLive.on(ctx, s, id); {
	case err != nil:
		return nil, err
	case changed.value != nil:
		s.live.Store(changed.value)
		return changed.value, nil
	case known == nil:
		return nil, s.answered(0, 1, nil)
	}
	return known, nil
}

// Read implements dataset.View.
func (s *Store) Read(ctx context.Context, version string, keys []string) ([]dataset.Entity, error) {
	entities, err := callRead.on(ctx, s, readArgs{version, keys})
	return entities, s.answered(len(entities), len(keys), err)
}

// Catalog implements dataset.Store.
func (s *Store) Catalog(ctx context.Context) (catalog.Catalog, error) {
	c, err := callCatalog.on(ctx, s, none{})
	return c.value, err
}

// BeginBatchUpdate implements dataset.Store.
func (s *Store) BeginBatchUpdate(ctx context.Context, v catalog.Version) error {
	return do(ctx, s, callBegin, document[catalog.Version]{v})
}

// BatchUpdate implements features.Store.
func (s *Store) BatchUpdate(ctx context.Context, version string, batch *features.Batch) error {
	return do(ctx, s, callBatch, batchArgs{version, batch})
}

// Seal implements features.Store.
func (s *Store) Seal(ctx context.Context, version string) error { return do(ctx, s, callSeal, version) }

// Count implements dataset.Store.
func (s *Store) Count(ctx context.Context, version string) (dataset.Count, error) {
	return callCount.on(ctx, s, version)
}

// Record implements dataset.Store.
func (s *Store) Record(ctx context.Context, version string, token catalog.FencingToken, review catalog.Review) error {
	return do(ctx, s, callRecord, recordArgs{version, token, document[catalog.Review]{review}})
}

// CommitBatchUpdate implements dataset.Store.
func (s *Store) CommitBatchUpdate(ctx context.Context, req catalog.Commit) error {
	return do(ctx, s, callCommit, req)
}

// RollbackBatchUpdate implements dataset.Store.
func (s *Store) RollbackBatchUpdate(ctx context.Context, req catalog.Rollback) error {
	return do(ctx, s, callRollback, req)
}

// Discard implements dataset.Store.
func (s *Store) Discard(ctx context.Context, version string, token catalog.FencingToken) error {
	return do(ctx, s, callDiscard, discardArgs{version, token})
}

// Settle implements dataset.Store.
func (s *Store) Settle(ctx context.Context, version string, keep int) error {
	return do(ctx, s, callSettle, settleArgs{version, keep})
}

// Retire implements dataset.Store.
func (s *Store) Retire(ctx context.Context, retention time.Duration) error {
	return do(ctx, s, callRetire, retention)
}

// Adopt implements features.RealtimeStore.
func (s *Store) Adopt(ctx context.Context, reading spec.Reading) error {
	return do(ctx, s, callAdopt, reading)
}

// RealtimeUpdate implements features.RealtimeStore.
func (s *Store) RealtimeUpdate(ctx context.Context, events []features.Event) ([]features.Outcome, error) {
	return s.inPieces(events, func(events []features.Event) ([]features.Outcome, error) { return callRealtime.on(ctx, s, events) })
}

// OpenTrail implements features.TrailStore.
func (s *Store) OpenTrail(ctx context.Context, trail features.Trail) (features.Mark, error) {
	return callOpenTrail.on(ctx, s, trail)
}

// Append implements features.TrailStore.
func (s *Store) Append(ctx context.Context, trail *features.Trail, events []features.Event) ([]features.Outcome, error) {
	return s.inPieces(events, func(events []features.Event) ([]features.Outcome, error) {
		reply, err := callAppend.on(ctx, s, appendArgs{*trail, events})
		trail.Calls++
		if err == nil {
			trail.Last = reply.Last
		}
		return reply.Outcomes, err
	})
}

// Checkpoint implements features.TrailStore.
func (s *Store) Checkpoint(ctx context.Context, trail features.Trail, mark features.Mark) (bool, error) {
	return callCheckpoint.on(ctx, s, checkpointArgs{trail, mark})
}

// AwaitReplicas implements features.TrailStore.
func (s *Store) AwaitReplicas(ctx context.Context) error {
	return do(ctx, s, callAwaitReplicas, none{})
}

// inPieces sends events that are too large for one request in several.
func (s *Store) inPieces(events []features.Event, send func([]features.Event) ([]features.Outcome, error)) ([]features.Outcome, error) {
	outcomes, err := send(events)
	if half := len(events) / 2; half > 0 && errors.Is(err, errTooLarge) {
		if outcomes, err = s.inPieces(events[:half], send); err != nil {
			return nil, err
		}
		var rest []features.Outcome
		rest, err = s.inPieces(events[half:], send)
		outcomes = append(outcomes, rest...)
	}
	return outcomes, s.answered(len(outcomes), len(events), err)
}

// ReadRealtime implements features.RealtimeView.
func (s *Store) ReadRealtime(ctx context.Context, keys, recent []string) (features.Changes, error) {
	changes, err := callReadRealtime.on(ctx, s, readRealtimeArgs{keys, recent})
	return changes, s.answered(len(changes.Entities), len(keys), err)
}

// Progress implements features.RealtimeStore.
func (s *Store) Progress(ctx context.Context) (map[string]features.Progress, error) {
	return callProgress.on(ctx, s, none{})
}

// SaveProgress implements features.RealtimeStore.
func (s *Store) SaveProgress(ctx context.Context, part string, p features.Progress, drop ...string) error {
	return do(ctx, s, callSaveProgress, progressArgs{part, p, drop})
}

// RaiseFloor implements features.RealtimeStore.
func (s *Store) RaiseFloor(ctx context.Context, horizon time.Time) (catalog.Increments, error) {
	return callRaiseFloor.on(ctx, s, horizon)
}

// Sweep implements features.RealtimeStore.
func (s *Store) Sweep(ctx context.Context, cursor string) (string, error) {
	return callSweep.on(ctx, s, cursor)
}

// CountEvents implements features.RealtimeStore.
func (s *Store) CountEvents(ctx context.Context) ([]features.BucketCount, error) {
	return callCountEvents.on(ctx, s, none{})
}
