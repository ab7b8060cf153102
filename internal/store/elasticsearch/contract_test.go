package elasticsearch_test

import (
	"strings"
	"testing"

	"feeder/internal/kind/tags/docstore"
	"feeder/internal/kind/tags/storetest"
	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
)

func TestElasticsearch(t *testing.T) { contract(t, stacktest.Address(t, localstack.Elasticsearch)) }

// contract must pass on every kind of server.
func contract(t *testing.T, address string) {
	t.Helper()
	storetest.Run(t, func(t *testing.T) docstore.Store {
		t.Helper()
		return fixtureAt(t, address).Store
	})
	t.Run("what only this store refuses or replaces", func(t *testing.T) {
		ctx, f := t.Context(), fixtureAt(t, address)
		f.Prepare(first, second)
		f.send("PUT /"+f.Alias(), "")
		must(t, f.Switch(ctx, "", first))
		written, err := f.Write(ctx, first, 1, []docstore.Document{movie("5", strings.Repeat("x", 40_000))}, nil)
		if err != nil || len(written.Rejected) != 1 || !strings.Contains(written.Rejected[0].Reason, "immense term") {
			t.Errorf("got %+v, %v", written, err)
		}
		must(t, f.Drop(ctx, second))
		same(t, len(f.send("GET /feeder."+f.site+".*", "").Map()), 1)
	})
}
