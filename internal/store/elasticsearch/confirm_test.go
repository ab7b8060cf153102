package elasticsearch_test

import (
	"net/http"
	"testing"

	"feeder/internal/fault"
	"feeder/internal/kind/tags/docstore"
	"feeder/internal/kind/tags/storetest"
	"feeder/internal/source"
	"feeder/internal/store/elasticsearch"
)

func TestAcknowledgedButDroppedBulkIsNoticed(t *testing.T) {
	f := liveFixture(t)
	docs := manyMovies(elasticsearch.BulkDocuments + 1)
	store := f.through("_bulk", items(func(key string) string {
		if key == docs[len(docs)-1].Key {
			return `{"status":201}`
		}
		return ""
	}))
	written, err := store.Write(t.Context(), first, 1, docs, nil)
	must(t, err)
	wantError(t, store.Confirm(t.Context(), first, 1, written.Applied, docs[:5]), fault.Corrupt, "expected 2001 documents with sequence number 1, found 2000")

	deaf := f.through("_bulk", items(func(string) string { return `{"status":201}` }))
	wantError(t, deaf.Confirm(t.Context(), first, 2, 0, nil), fault.Corrupt, "expected 1 probe")
}

func TestWrittenIsNotYetSearchable(t *testing.T) {
	f := liveFixture(t)
	f.send("PUT /"+f.index(first)+"/_settings", `{"index.refresh_interval":-1}`)
	_, err := f.Write(t.Context(), first, 1, manyMovies(1), nil)
	must(t, err)
	unrefreshed := f.through("_refresh", always(http.StatusOK, `{"_shards":{"total":1,"successful":1}}`))
	wantError(t, unrefreshed.Confirm(t.Context(), first, 1, 1, nil), fault.Corrupt, "found 0")
	must(t, f.Confirm(t.Context(), first, 1, 1, nil))
}

func TestConfirmLooksThroughThePublicAlias(t *testing.T) {
	f := liveFixture(t)
	kept, deleted := movie("1", "Drama"), docstore.Tombstone("2", source.Mark{})
	f.Publish(first, 1, kept, deleted)
	confirm := func(sample ...docstore.Document) error { return f.Confirm(t.Context(), first, 1, 2, sample) }

	filter := func(query string) {
		f.send("PUT /"+f.index(first)+"/_alias/"+f.Alias(), `{"filter":`+query+`}`)
	}
	filter(`{"match_all":{}}`)
	wantError(t, confirm(deleted), fault.Corrupt, "expected nothing, found a tombstone")
	wantError(t, confirm(), fault.Corrupt, docstore.ProbeKey)
	filter(`{"match_none":{}}`)
	wantError(t, confirm(kept), fault.Corrupt, "found nothing")
}

func TestPartialAnswersAreTransientErrors(t *testing.T) {
	f := liveFixture(t)
	f.Publish(first, 1, movie("1", "Drama"))
	ctx, keys := t.Context(), []string{"1"}
	for _, store := range []*elasticsearch.Store{
		f.through("_search", rewrite(`"failed":0`, `"failed":1`)),
		f.through("_search", rewrite(`"total":1`, `"total":2`)),
		f.through("_search", rewrite(`"timed_out":false`, `"timed_out":true`)),
	} {
		wantError(t, store.Confirm(ctx, first, 1, 1, nil), transient, "")
		_, err := storetest.ScanKeys(ctx, store, first)
		wantError(t, err, transient, "")
		_, err = store.Stats(ctx, first)
		wantError(t, err, transient, "")
		_, _, err = store.Get(ctx, keys)
		wantError(t, err, transient, "")
	}
	wantError(t, f.through("_refresh", rewrite(`"failed":0`, `"failed":1`)).Confirm(ctx, first, 1, 1, nil), transient, "refresh")
	for _, docs := range []string{`{"error":{"type":"no_shard_available_action_exception"}}`, `{}`, ``} {
		_, err := f.through("_mget", always(http.StatusOK, `{"docs":[`+docs+`]}`)).Stamps(ctx, first, keys, nil)
		wantError(t, err, transient, "")
	}
}
