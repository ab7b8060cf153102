package elasticsearch_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"feeder/internal/fault"
	"feeder/internal/kind/tags/docstore"
	"feeder/internal/store/elasticsearch"
)

func (f *fixture) setting(id, name string) string {
	f.T.Helper()
	return f.send("GET /"+f.index(id)+"/_settings", "").Get("*.settings.index." + name).Str
}

func TestIndexSettingsComeFromTheUserAndTheTemplates(t *testing.T) {
	f := newFixture(t)
	f.send("PUT /_index_template/"+f.site, fmt.Sprintf(`{"index_patterns":"%s.*","template":{"settings":{"number_of_replicas":2,"number_of_shards":2}}}`, f.Alias()))
	defer f.send("DELETE /_index_template/"+f.site, "")
	_, err := f.Create(t.Context(), first, "shape", map[string]string{"number_of_shards": "3"})
	must(t, err)
	for name, want := range map[string]string{"number_of_shards": "3", "number_of_replicas": "2", "auto_expand_replicas": "", "mapping.coerce": "false"} {
		same(t, f.setting(first, name), want)
	}
	must(t, f.AddColumns(t.Context(), first, movies))
	f.Publish(first, 1, manyMovies(10)...)

	_, err = f.Create(t.Context(), second, "shape", map[string]string{"replicas": "3"})
	wantError(t, err, fault.Refused, "check the pipeline's index_settings")
}

func TestIndicesAreToldApartWhereTheClusterShowsNoUUID(t *testing.T) {
	f := newFixture(t)
	serverless := f.through(f.Alias()+","+f.Alias()+".*", func(body string, forward func(string) answer) answer {
		a := forward(body)
		return answer{a.status, strings.ReplaceAll(a.body, `"uuid":`, `"hidden":`)}
	})
	one, err := serverless.Create(t.Context(), first, "shape", nil)
	must(t, err)
	other, err := serverless.Create(t.Context(), second, "shape", nil)
	must(t, err)
	if one.UUID == "" || one.UUID == other.UUID {
		t.Errorf("the indices are known as %q and %q", one.UUID, other.UUID)
	}
}

func enforcedZones(t *testing.T, f *fixture) {
	t.Helper()
	const awareness = `"cluster.routing.allocation.awareness.`
	f.send("PUT /_cluster/settings", `{"transient":{`+awareness+`attributes":"zone",`+awareness+`force.zone.values":"a,b,c",`+awareness+`balance":true}}`)
	defer f.send("PUT /_cluster/settings", `{"transient":{`+awareness+`*":null}}`)
	f.Prepare(first)
	same(t, f.setting(first, "number_of_replicas"), "2")
	f.Publish(first, 1, movie("1", "Drama"))

	_, err := f.Create(t.Context(), second, "shape", map[string]string{"number_of_replicas": "1"})
	wantError(t, err, fault.Refused, "multiple of total awareness attributes")
}

// laggingReplica has one node, so a proxy plays the replica, which has no segment yet.
func laggingReplica(t *testing.T, f *fixture) {
	t.Helper()
	_, err := f.Create(t.Context(), first, "shape", map[string]string{"replication.type": "SEGMENT"})
	must(t, err)
	must(t, f.AddColumns(t.Context(), first, movies))
	must(t, f.Switch(t.Context(), "", first))
	docs := manyMovies(3)
	_, err = f.Write(t.Context(), first, 1, docs, nil)
	must(t, err)

	behindFor := func(polls int) *elasticsearch.Store {
		behind := rewrite(`"0":[`, `"0":[{"routing":{"primary":false,"node":"slow"},"segments":{}},`)
		return f.through("_segments", func(body string, forward func(string) answer) answer {
			polls--
			if polls < 0 {
				return forward(body)
			}
			return behind(body, forward)
		})
	}
	wantError(t, behindFor(100).Confirm(t.Context(), first, 1, 3, docs), transient, "on node slow has not caught up")
	stats, err := f.Stats(t.Context(), first)
	must(t, err)
	same(t, stats, docstore.Stats{Documents: 3, HighestSeq: 1})

	must(t, behindFor(2).Confirm(t.Context(), first, 1, 3, docs))
	wantError(t, f.Confirm(t.Context(), first, 1, 4, docs), fault.Corrupt, "expected 4 documents")
	wantError(t, f.through("_segments", always(http.StatusOK, `{"_shards":{"failed":1}}`)).Confirm(t.Context(), first, 1, 3, docs), transient, "segments")
}
