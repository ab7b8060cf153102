package realtime

import (
	"slices"
	"strconv"

	"feeder/internal/kind/features"
)

// nameRow says which of a table's rows has an event's recent values: by its id, or else its primary key, or else its time.
func (b *batch) nameRow(e *features.Event, r reading) {
	if !r.image || len(e.Recent) == 0 {
		return
	}
	row := string(r.messageKey)
	if id := b.Pipeline.Realtime.ID; len(id) > 0 {
		d := decoder{view: b.view, reading: r}
		row = d.joined(d.verbatim, id)
	} else if row == "" {
		row = strconv.FormatInt(e.Time.UnixNano(), 10)
	}
	e.Sent = r.arrival
	for i := range e.Recent {
		e.Recent[i].Row = row
	}
}

// withdrawal returns the event that takes a deleted row's values out of the recent lists, where no other row has them.
func (b *batch) withdrawal(r reading) ([]features.Event, error) {
	if len(b.view.Recent) == 0 {
		return nil, nil
	}
	d := decoder{view: b.view, reading: r}
	e := features.Event{Key: d.key(), Time: d.time(d.timeField(), b.now), Recent: d.sightings(), Tag: d.tag, Withdraws: true}
	switch {
	case d.err != nil && r.change.MayHaveOnlyKey():
		return nil, fieldError{b.view.Recent[0].From, "stays in its recent list, as the delete does not show the whole row; " +
			"on PostgreSQL, set REPLICA IDENTITY FULL on the table"}
	case d.err != nil || len(e.Recent) == 0:
		return nil, nil //nolint:nilerr // the row was never listed
	}
	b.nameRow(&e, r)
	return []features.Event{e}, nil
}

// renaming returns the event that forgets a row's earlier name, where an update has changed that and kept its recent values.
func (b *batch) renaming(now features.Event, r reading) []features.Event {
	if len(now.Recent) == 0 || r.change == nil || !r.change.Before.Exists() {
		return nil
	}
	events, _ := b.withdrawal(b.before(r)) // only a delete makes it fail
	if len(events) == 0 || events[0].Key != now.Key || events[0].Recent[0].Row == now.Recent[0].Row {
		return nil
	}
	events[0].Recent = slices.DeleteFunc(events[0].Recent, func(old features.Sighting) bool {
		return !slices.ContainsFunc(now.Recent, func(s features.Sighting) bool { return s.Column == old.Column && s.Value == old.Value })
	})
	if len(events[0].Recent) == 0 {
		return nil
	}
	return events
}
