package elasticsearch_test

import (
	"net/http"
	"testing"

	"feeder/internal/kind/tags/docstore"
	"feeder/internal/source"
)

func TestAFailedConfirmationLeavesThePin(t *testing.T) { failedConfirmation(t, newFixture(t)) }

func failedConfirmation(t *testing.T, f *fixture) {
	t.Helper()
	ctx := t.Context()
	f.Prepare(first)
	must(t, f.Switch(ctx, "", first))
	f.Publish(first, 1, movie("1", "Drama"), movie("2", "Drama"))
	old := f.Pinned()

	// A confirmation that gets no further than its probe leaves the deletion unsearchable, and the pin as it was.
	f.send("PUT /"+f.index(first)+"/_settings", `{"refresh_interval": -1}`)
	_, err := f.Write(ctx, first, 2, []docstore.Document{docstore.Tombstone("2", source.NumberMark(2))}, nil)
	must(t, err)
	wantError(t, f.through("_refresh", always(http.StatusBadGateway, "")).Confirm(ctx, first, 2, 1, nil), transient, "502")
	same(t, f.Pinned(), old)
	must(t, f.Confirm(ctx, first, 2, 1, nil))
	next := f.Pinned()
	same(t, next.Seq, 2)
	same(t, f.Found(next, docstore.Query{Columns: []string{"genre"}, Tags: []string{"Drama"}, Limit: 5}), "1")

	for _, body := range []string{`{"_shards":{"total":2,"successful":1}}`, `{"timed_out":true,"_shards":{"total":1,"successful":1}}`, "<html>"} {
		_, err = f.through("_search", always(http.StatusOK, body)).States(ctx, next, []string{"1"})
		wantError(t, err, transient, "read from")
	}
}
