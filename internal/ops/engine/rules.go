package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"time"

	"feeder/internal/featureapi"
	"feeder/internal/kafka/consumer"
	"feeder/internal/kind/rule/ruleconsumer"
	"feeder/internal/ops/status"
	"feeder/internal/run/alerting"
	"feeder/internal/run/catalog"
	"feeder/internal/run/checks"
	"feeder/internal/run/dataset"
)

// A rulesEngine reads editorial rules, which snapshots and a topic change in place.
type rulesEngine struct{ pipeline }

func (e rulesEngine) Ping(ctx context.Context) error {
	_, err := e.stores.Rules.State(ctx)
	return err
}

func (e rulesEngine) Get(ctx context.Context, ids []string) ([]Entity, error) {
	set, err := e.stores.Rules.Read(ctx)
	if err != nil {
		return nil, err
	}
	if set.Revision == 0 && !set.Reconciled {
		return nil, dataset.ErrNothingLive
	}
	entities := make([]Entity, len(ids))
	for i, id := range ids {
		rule, found := set.Get(id)
		entities[i] = Entity{Key: id, Found: found, Version: strconv.FormatInt(set.Revision, 10)}
		if found {
			if entities[i].Value, err = json.Marshal(rule); err != nil {
				return nil, err
			}
		}
	}
	return entities, nil
}

func (e rulesEngine) Probe(ctx context.Context, _ *featureapi.Client) (int, error) {
	seen, err := e.stores.Rules.Probe(ctx)
	if err == nil && seen.Revision == 0 && !seen.Reconciled {
		err = dataset.ErrNothingLive
	}
	return 0, err
}

func (e rulesEngine) DeadLetters(context.Context, string) (DeadLetters, error) {
	return DeadLetters{streamQueue{e.stores.Ledger.Snapshot()}, streamQueue{e.stores.Ledger}}, nil
}

func (e rulesEngine) Status(ctx context.Context, now time.Time) (status.Pipeline, error) {
	return e.gather(ctx, now, func(ctx context.Context, r *report) error {
		err := r.addRules(ctx)
		if err == nil && e.stores.Topic != nil {
			err = r.addRuleChanges(ctx)
		}
		if err != nil {
			return err
		}
		return r.checkLostRules(ctx)
	})
}

func (r *report) addRules(ctx context.Context) (err error) {
	if r.DeadLetters, err = r.stores.Ledger.Snapshot().CountStreamLetters(ctx); err != nil {
		return err
	}
	state, err := r.stores.Rules.State(ctx)
	if err != nil {
		return err
	}
	if state.Revision > 0 || state.Reconciled != nil {
		revision := strconv.FormatInt(state.Revision, 10)
		r.Live = &status.Version{ID: revision, State: catalog.Live, Rows: state.Rules, PublishedAt: state.ChangedAt, Key: []string{"id"}}
	}
	if state.Reconciled != nil {
		r.Reconciled = state.Reconciled
		r.Live.Covers = cmp.Or(r.Reconciled.AsOf, r.Reconciled.At)
		if r.Reconciled.UnreadBlocks > 0 {
			r.Live.Covers = cmp.Or(state.Covers, r.Live.Covers)
		}
	}
	if state.Held != nil {
		r.Held = &status.Version{ID: state.Held.ID, State: catalog.Held, Failed: state.Held.Failed}
	}
	return nil
}

// addRuleChanges adds the state of the topic, and alerts for a takedown that has missed its deadline.
func (r *report) addRuleChanges(ctx context.Context) (err error) {
	l, deadline := r.stores.Ledger, r.spec.Rules.Deadline
	r.Stream = &status.Stream{}
	if err := r.addTotals(ctx, l); err != nil {
		return err
	}
	if r.Stream.LateTakedowns, err = l.Late(ctx); err != nil {
		return err
	}
	var overdue, recent *alerting.Alert
	// One that was applied late shows for a while, or nobody would see it.
	if late := r.Stream.LateTakedowns; r.now.Sub(late.At) < deadline {
		recent = &alerting.Alert{Name: alerting.LateTakedown, Message: late.Last, Since: late.At}
	}
	unread, err := r.unreadChange(ctx, deadline)
	if err != nil {
		return err
	}
	err = r.addLag(ctx, deadline, func(ctx context.Context, topic *consumer.Topic) (lag consumer.Lag, err error) {
		feed, err := ruleconsumer.New(r.spec, topic, r.stores.Rules, l)
		if err == nil {
			lag, overdue, err = feed.Backlog(ctx, r.now)
		}
		return lag, err
	})
	stored := slices.ContainsFunc(r.Alerts, func(a alerting.Alert) bool { return a.Name == alerting.LateTakedown })
	if alert := cmp.Or(overdue, unread, recent); alert != nil && !stored {
		r.Alerts = append(r.Alerts, *alert)
	}
	return err
}

// unreadChange takes a message that was set aside for a takedown, until it is replayed or dropped.
// No snapshot makes up for it, since the source need not list what the topic carries.
func (r *report) unreadChange(ctx context.Context, deadline time.Duration) (*alerting.Alert, error) {
	letters, err := r.stores.Ledger.StreamLetters(ctx, 0, 1)
	if len(letters) == 0 || r.now.Sub(letters[0].Arrival) < deadline {
		return nil, err
	}
	letter := letters[0]
	message := fmt.Sprintf("%s was set aside, and may be a takedown (see: feeder dlq list %s)", letter.Place, r.Name)
	return &alerting.Alert{Name: alerting.LateTakedown, Message: message, Since: letter.Arrival.Add(deadline)}, nil
}

// checkLostRules alerts if the store is behind what the ledger remembers.
func (r *report) checkLostRules(ctx context.Context) error {
	lost, err := r.stores.LostRules(ctx)
	if lost == nil {
		return err
	}
	const format = "Redis was restored or wiped: it lacks the reconcile of %s, which left %s (see: feeder run %s)"
	r.alert(alerting.Restored, r.now, format, lost.Reconciled.Format(time.RFC3339), checks.Rows(lost.Rules), r.Name)
	return nil
}
