package compat

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/test/load"
)

type index struct {
	Name      string          `json:"name"`
	UUID      string          `json:"uuid"`
	Mappings  json.RawMessage `json:"mappings"`
	Aliases   json.RawMessage `json:"aliases"`
	Documents json.RawMessage `json:"documents"`
}

func (s site) elastic(method, path, body string) gjson.Result {
	s.t.Helper()
	answer, err := load.Send(method, "http://"+stacktest.Address(s.t, localstack.Elasticsearch)+path, []byte(body))
	must(s.t, err)
	return gjson.ParseBytes(answer)
}

func (s site) indices() map[string]gjson.Result {
	return s.elastic(http.MethodGet, "/feeder.compat.*", "").Map()
}

func (s site) dropIndices() {
	for name := range s.indices() {
		s.elastic(http.MethodDelete, "/"+name, "")
	}
}

func (s site) dumpIndices() (all []index) {
	for name, about := range s.indices() {
		hits := s.elastic(http.MethodGet, "/"+name+"/_search?size=100&version=true", "").Get("hits.hits.#.{_id,_version,_source}")
		all = append(all, index{name, about.Get("settings.index.uuid").Str, []byte(about.Get("mappings").Raw), []byte(about.Get("aliases").Raw), []byte(hits.Raw)})
	}
	return all
}

// restoreIndices returns the change from each index's old UUID to its new one, which a server does not let one choose.
func (s site) restoreIndices(all []index) *strings.Replacer {
	var uuids []string
	for _, x := range all {
		s.elastic(http.MethodPut, "/"+x.Name, fmt.Sprintf(`{"settings":{"number_of_replicas":0},"aliases":%s}`, x.Aliases))
		uuid := s.indices()[x.Name].Get("settings.index.uuid").Str
		s.elastic(http.MethodPut, "/"+x.Name+"/_mapping", strings.ReplaceAll(string(x.Mappings), x.UUID, uuid))
		var bulk strings.Builder
		for _, d := range gjson.ParseBytes(x.Documents).Array() {
			fmt.Fprintf(&bulk, `{"index":{"_id":%s,"version_type":"external","version":%s}}`+"\n%s\n", d.Get("_id").Raw, d.Get("_version").Raw, d.Get("_source").Raw)
		}
		if reply := s.elastic(http.MethodPost, "/"+x.Name+"/_bulk?refresh", bulk.String()); reply.Get("errors").Bool() {
			s.t.Fatal(reply)
		}
		uuids = append(uuids, x.UUID, uuid)
	}
	return strings.NewReplacer(uuids...)
}
