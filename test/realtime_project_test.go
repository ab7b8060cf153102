package test

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"feeder/internal/kafka/consumer"
	"feeder/internal/localstack/testwait"
	"feeder/internal/ops/status"
	"feeder/internal/run/dlq"
	"feeder/internal/run/receipt"
)

// march returns a time in March 2026, written as "02 15:04".
func march(when string) time.Time {
	t, err := time.Parse("2006-01-02 15:04", "2026-03-"+when)
	if err != nil {
		panic(err)
	}
	return t
}

// eventOf returns a message about a user at a time in March, with further JSON fields.
func eventOf(id string, user int, when, fields string) string {
	return fmt.Sprintf(`{"event":%q,"id":%d,"at":%q,%s}`, id, user, march(when).Format(time.RFC3339), fields)
}

// clicksOf returns a baseline of one user.
func clicksOf(clicks int) string { return fmt.Sprintf("id,clicks\n1,%d\n", clicks) }

// withEvents returns a pipeline that reads the topic, with further settings under realtime.
func withEvents(top *topic, settings string) string {
	return fromLake + "realtime: {source: {kafka: " + top.name + "}, time: at, id: event, " + settings + "}\n"
}

func newEventProject(t *testing.T, partitions int, settings string) (*project, *topic) {
	t.Helper()
	p := newProject(t, fromLake)
	top := p.newTopic(partitions)
	p.configure(withEvents(top, settings))
	return p, top
}

// baseline publishes a day's partition, whose cut is the midnight that ends it.
func (p *project) baseline(day, content string) receipt.Receipt {
	p.t.Helper()
	p.land(day, content)
	r := p.do(0, "run")
	equal(p.t, "outcome", r.Outcome, receipt.Published)
	return r
}

// caughtUp waits until every message of the topic is applied.
func (p *project) caughtUp() *status.Stream {
	p.t.Helper()
	var s *status.Stream
	testwait.Until(p.t, "no event is waiting", func() bool {
		s = p.status().Stream
		return s != nil && len(s.Partitions) > 0 && !slices.ContainsFunc(s.Partitions, func(at consumer.Position) bool { return at.Offset < at.End })
	})
	n := s.Totals
	equal(p.t, "events accounted for", n.Written+n.Unchanged+n.Superseded+n.Filtered+n.DeadLettered, n.Read)
	return s
}

// reads checks the value that `feeder get` shows for a key.
func (p *project) reads(key, want string) {
	p.t.Helper()
	equal(p.t, "the value of "+key, string(p.get(key).Value), want)
}

func (p *project) watermark() time.Time {
	p.t.Helper()
	return report[struct{ Watermark time.Time }](p, "get", p.name, "1")[0].Watermark
}

// setAside checks that there is a dead letter for each text, with that text in its place or reason, and no other.
func (p *project) setAside(texts ...string) {
	p.t.Helper()
	var listed strings.Builder
	letters := report[dlq.DeadLetter](p, "dlq", "list", p.name)
	for _, letter := range letters {
		fmt.Fprintf(&listed, "%s: %s\n", letter.Place, letter.Reason)
	}
	contains(p.t, listed.String(), texts...)
	equal(p.t, "the number of these dead letters:\n"+listed.String(), len(letters), len(texts))
}

// served asks feeder-serve for user 1.
func (p *project) served(url string) (gjson.Result, error) {
	request, err := http.NewRequestWithContext(p.t.Context(), http.MethodPost, url+"/v1/features", strings.NewReader(`{"keys":["1"]}`))
	if err != nil {
		return gjson.Result{}, err
	}
	request.Header.Set("Content-Type", "application/json")
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return gjson.Result{}, err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if err == nil && reply.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", reply.Status, body)
	}
	return gjson.ParseBytes(body), err
}
