package elasticsearch_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"feeder/internal/fault"
	"feeder/internal/kind/tags/docstore"
	"feeder/internal/record"
	"feeder/internal/source"
	"feeder/internal/store/elasticsearch"
)

var overloaded = refusal(http.StatusTooManyRequests, "es_rejected_execution_exception")

func TestOneReplyWithEveryOutcome(t *testing.T) {
	f := liveFixture(t)
	f.Publish(first, 5, movie("stale", "Newer"))
	sent := map[string]int{}
	store := f.through("_bulk", items(func(key string) string {
		sent[key]++
		if key == "busy" && sent[key] <= 2 {
			return overloaded
		}
		return ""
	}))
	docs := []docstore.Document{
		movie("new", "Drama"),
		movie("busy", "Drama"),
		docstore.NewDocument("bad", source.Mark{}, movies, []record.Value{{}, record.StringValue("1999")}),
		movie("stale", "Older"),
	}
	var progress []int
	written, err := store.Write(t.Context(), first, 4, docs, func(done int) { progress = append(progress, done) })
	must(t, err)
	if len(written.Rejected) != 1 || written.Rejected[0].Index != 2 || !strings.Contains(written.Rejected[0].Reason, "[year]") {
		t.Errorf("rejected %+v", written.Rejected)
	}
	same(t, written, docstore.Written{Applied: 2, Superseded: []int{3}, Rejected: written.Rejected})
	same(t, sent, map[string]int{"new": 1, "busy": 3, "bad": 1, "stale": 1})
	same(t, progress, []int{3, 4})

	again, err := f.Write(t.Context(), first, 4, docs, nil)
	must(t, err)
	same(t, again, written)
}

func TestOverloadIsRetriedWithinABudget(t *testing.T) {
	f := liveFixture(t)
	for name, meddle := range map[string]meddler{
		"request": always(http.StatusTooManyRequests, overloaded),
		"proxy":   always(http.StatusTooManyRequests, "slow down"),
		"item":    items(func(string) string { return overloaded }),
	} {
		requests := 0
		store := f.through("_bulk", func(body string, forward func(string) answer) answer {
			requests++
			return meddle(body, forward)
		})
		_, err := store.Write(t.Context(), first, 1, manyMovies(3), func(int) { t.Errorf("%s: reported progress", name) })
		wantError(t, err, transient, "429")
		same(t, requests, 1+elasticsearch.OverloadRetries)
	}
}

func TestOutagesAndRefusalsAreNotBadRows(t *testing.T) {
	f := liveFixture(t)
	all := func(status int, errorType string) meddler {
		return items(func(string) string { return refusal(status, errorType) })
	}
	for name, c := range map[string]struct {
		meddle meddler
		kind   fault.Kind
		text   string
	}{
		"items 403":          {all(403, "security_exception"), fault.Config, "privileges"},
		"items 503":          {all(503, "unavailable_shards_exception"), transient, "unavailable_shards"},
		"items unforeseen":   {all(400, "illegal_argument_exception"), fault.Refused, "injected"},
		"items 409 of other": {all(409, "other_exception"), transient, "409"},
		"items without code": {items(func(string) string { return "{}" }), transient, "status 0"},
		"401 with an echo":   {always(401, "wrong password "+password), fault.Config, "credentials"},
		"400":                {always(400, refusal(400, "mapper_parsing_exception")), fault.Refused, "injected"},
		"413 for anything":   {always(413, ""), fault.Refused, "smallest"},
		"502":                {always(502, "<html>"), transient, "Bad Gateway"},
		"no master":          {always(503, refusal(503, "cluster_block_exception")), transient, "cluster_block"},
		"too few items":      {always(200, `{"items":[{"index":{"status":201}}]}`), transient, "sent 2"},
		"cut short":          {always(200, `{"items":[{"index"`), transient, "read the answer"},
		"connection lost":    {func(string, func(string) answer) answer { panic(http.ErrAbortHandler) }, transient, "EOF"},
	} {
		t.Run(name, func(t *testing.T) {
			written, err := f.through("_bulk", c.meddle).Write(t.Context(), first, 1, manyMovies(2), nil)
			wantError(t, err, c.kind, c.text)
			same(t, written, docstore.Written{})
			if strings.Contains(fmt.Sprint(err), password) {
				t.Errorf("the error holds the password: %v", err)
			}
		})
	}
}

func TestServerRefusals(t *testing.T) { refusals(t, newFixture(t)) }

func refusals(t *testing.T, f *fixture) {
	t.Helper()
	f.Prepare(first)
	refused := func(text string, doc docstore.Document) {
		t.Helper()
		_, err := f.Write(t.Context(), first, 1, []docstore.Document{doc}, nil)
		wantError(t, err, fault.Refused, text)
	}
	refused("strict", docstore.NewDocument("1", source.Mark{}, record.Schema{{Name: "new", Type: record.Bool}}, []record.Value{record.BoolValue(true)}))
	f.send("PUT /"+f.index(first)+"/_settings", `{"index.blocks.write":true}`)
	refused("blocked", movie("1", "Drama"))
	f.send("PUT /"+f.index(first)+"/_settings", `{"index.blocks.write":null}`)

	f.Prepare(second)
	f.send("POST /"+f.index(second)+"/_close", "")
	_, err := f.Write(t.Context(), second, 1, manyMovies(1), nil)
	wantError(t, err, fault.Refused, "closed")
	_, err = f.Stamps(t.Context(), second, []string{"1"}, nil)
	wantError(t, err, fault.Refused, "closed")
	_, err = f.Stats(t.Context(), second)
	wantError(t, err, fault.Refused, "closed")
	same(t, f.Live(), map[string]bool{first: false, second: false})

	_, err = f.Write(t.Context(), first, 1<<53, manyMovies(1), nil)
	wantError(t, err, fault.Refused, "2^53")
}

// The server lifts a real block as soon as it sees free space, so this one is injected.
func TestFullDiskIsNotRetried(t *testing.T) {
	store := liveFixture(t).through("_bulk", items(func(string) string { return refusal(429, "cluster_block_exception") }))
	_, err := store.Write(t.Context(), first, 1, manyMovies(1), nil)
	wantError(t, err, fault.Refused, "watermark")
}

func TestTooLargeARequestIsSplit(t *testing.T) {
	f := liveFixture(t)
	store := f.through("_bulk", func(body string, forward func(string) answer) answer {
		if len(body) > 4000 {
			return answer{status: http.StatusRequestEntityTooLarge}
		}
		return forward(body)
	})
	f.Publish(first, 1)
	docs := manyMovies(50)
	docs[17] = movie("17", strings.Repeat("x", 5000))
	written, err := store.Write(t.Context(), first, 2, docs, nil)
	if err != nil || written.Applied != 49 || len(written.Rejected) != 1 || written.Rejected[0].Index != 17 {
		t.Fatalf("got %+v, %v", written, err)
	}
	stats, err := f.Stats(t.Context(), first)
	must(t, err)
	same(t, stats, docstore.Stats{Documents: 49, HighestSeq: 2, ProbeSeq: 1})
}

func TestDeleteOutlastsTheServersMemoryOfDeletes(t *testing.T) {
	f := liveFixture(t)
	f.send("PUT /"+f.index(first)+"/_settings", `{"index.gc_deletes":"0s"}`)
	f.Publish(first, 1, movie("1", "Drama"))
	f.Publish(first, 2, docstore.Tombstone("1", source.NumberMark(2)))
	f.send("POST /"+f.index(first)+"/_forcemerge?max_num_segments=1", "")

	written, err := f.Write(t.Context(), first, 1, []docstore.Document{movie("1", "Drama")}, nil)
	must(t, err)
	same(t, written, docstore.Written{Superseded: []int{0}})
	f.Publish(first, 3)
	same(t, f.Values("1"), []string{""})

	f.Publish(first, 4, movie("1", "Back"))
	same(t, f.Values("1"), []string{`{"genre":"Back","year":null}`})
}

func TestCountsAreExactAroundABatch(t *testing.T) {
	f := liveFixture(t)
	const batch = elasticsearch.BulkDocuments
	for i, n := range []int{0, batch - 1, batch, batch + 1, 2*batch + 1} {
		progress := []int{0}
		docs, seq := manyMovies(n), int64(i+1)
		written, err := f.Write(t.Context(), first, seq, docs, func(done int) { progress = append(progress, done) })
		must(t, err)
		must(t, f.Confirm(t.Context(), first, seq, n, docs))
		if written.Applied != n || !slices.IsSorted(progress) || slices.Max(progress) != n {
			t.Errorf("of %d, applied %d with progress %v", n, written.Applied, progress)
		}
	}
}

func TestCancelledWriteFails(t *testing.T) {
	f := liveFixture(t)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := f.Write(ctx, first, 1, manyMovies(1), nil); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
