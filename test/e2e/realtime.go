package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"feeder/internal/kafka/consumer"
	"feeder/internal/localstack/testwait"
	"feeder/internal/ops/status"
	"feeder/internal/run/receipt"
)

// March returns a time in March 2026, written as "02 15:04".
func March(when string) time.Time {
	t, err := time.Parse("2006-01-02 15:04", "2026-03-"+when)
	if err != nil {
		panic(err)
	}
	return t
}

// EventOf returns a message about a user at a time in March, with further JSON fields.
func EventOf(id string, user int, when, fields string) string {
	return fmt.Sprintf(`{"event":%q,"id":%d,"at":%q,%s}`, id, user, March(when).Format(time.RFC3339), fields)
}

// ClicksOf returns a baseline of one user.
func ClicksOf(clicks int) string { return fmt.Sprintf("id,clicks\n1,%d\n", clicks) }

// WithEvents returns a pipeline that reads the topic, with further settings under realtime.
func WithEvents(top *Topic, settings string) string {
	return FromLake + "realtime: {source: {kafka: " + top.Name + "}, time: at, id: event, " + settings + "}\n"
}

func NewEventProject(t *testing.T, partitions int, settings string) (*Project, *Topic) {
	t.Helper()
	p := NewProject(t, FromLake)
	top := p.NewTopic(partitions)
	p.Configure(WithEvents(top, settings))
	return p, top
}

// Baseline publishes a day's partition, whose cut is the midnight that ends it.
func (p *Project) Baseline(day, content string) receipt.Receipt {
	p.T.Helper()
	p.Land(day, content)
	r := p.Do(0, "run")
	Equal(p.T, "outcome", r.Outcome, receipt.Published)
	return r
}

// CaughtUp waits until every message of the topic is applied.
func (p *Project) CaughtUp() *status.Stream {
	p.T.Helper()
	var s *status.Stream
	testwait.Until(p.T, "no event is waiting", func() bool {
		s = p.Status().Stream
		behind := func(at consumer.Position) bool { return at.Offset < at.End }
		return s != nil && len(s.Partitions) > 0 && !slices.ContainsFunc(s.Partitions, behind)
	})
	n := s.Totals
	Equal(p.T, "events accounted for", n.Written+n.Unchanged+n.Superseded+n.Filtered+n.DeadLettered, n.Read)
	return s
}

// Reads checks the value that `feeder get` shows for a key.
func (p *Project) Reads(key, want string) {
	p.T.Helper()
	Equal(p.T, "the value of "+key, string(p.Get(key).Value), want)
}
