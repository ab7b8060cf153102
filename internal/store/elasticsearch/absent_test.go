package elasticsearch_test

import (
	"testing"

	"feeder/internal/kind/tags/docstore"
	"feeder/internal/source"
	"feeder/internal/store/elasticsearch"
)

func absentKeys(t *testing.T, f *fixture, progress func(int)) (keys []string) {
	t.Helper()
	for stamp, err := range f.Absent(t.Context(), first, second, progress) {
		must(t, err)
		if stamp.Deleted {
			stamp.Key += " deleted"
		}
		keys = append(keys, stamp.Key)
	}
	return keys
}

// A rebuild is the remedy for such damage, so it must not stop at it.
func TestADamagedIndexCanBeComparedWithItsRebuild(t *testing.T) {
	f := liveFixture(t)
	f.Prepare(second)
	f.Publish(first, 1, movie("1", "Drama"), movie("2", "Drama"), docstore.Tombstone("3", source.Mark{}), movie("4", "Drama"))
	f.send("POST /"+f.index(first)+"/_update/3", `{"doc":{"_feeder":{"at":"some day"}}}`)
	f.send("PUT /"+f.index(first)+"/_doc/9", f.send("GET /"+f.index(first)+"/_source/1", "").Raw)
	f.send("PUT /"+f.index(first)+"/_doc/0", `{"_feeder":{"state":"live"}}`)
	_, err := f.Write(t.Context(), second, 1, []docstore.Document{movie("1", "Drama"), movie("2", "Drama")}, nil)
	must(t, err)
	same(t, absentKeys(t, f, func(int) {}), []string{"3 deleted", "4"})
}

func TestComparingWithAFarLargerIndexShowsProgress(t *testing.T) {
	f := liveFixture(t)
	f.Prepare(second)
	f.Publish(first, 1, movie("z", "Drama"))
	_, err := f.Write(t.Context(), second, 1, manyMovies(elasticsearch.PageSize+1), nil)
	must(t, err)
	reports := 0
	same(t, absentKeys(t, f, func(int) { reports++ }), []string{"z"})
	same(t, reports, 1)
}
