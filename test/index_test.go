package test

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/ops/status"
	"feeder/internal/spec"
)

// newTagsProject is newProject for the kind tags. Its indices are deleted when the test ends.
func newTagsProject(t *testing.T, pipeline string) *project {
	t.Helper()
	p := newProjectOf(t, spec.Tags, localstack.Elasticsearch, pipeline)
	t.Cleanup(func() {
		for _, index := range p.indices() {
			p.elastic(http.MethodDelete, "/"+index, "")
		}
	})
	return p
}

// elastic asks the real Elasticsearch directly, as a user's own client would.
func (p *project) elastic(method, path, body string) gjson.Result {
	p.t.Helper()
	request, err := http.NewRequestWithContext(context.WithoutCancel(p.t.Context()), method, "http://"+stacktest.Address(p.t, localstack.Elasticsearch)+path, strings.NewReader(body))
	must(p.t, err)
	request.Header.Set("Content-Type", "application/json")
	reply, err := http.DefaultClient.Do(request)
	must(p.t, err)
	defer reply.Body.Close()
	answer, err := io.ReadAll(reply.Body)
	must(p.t, err)
	if reply.StatusCode >= http.StatusMultipleChoices {
		p.t.Fatalf("%s %s: %s %s", method, path, reply.Status, answer)
	}
	return gjson.ParseBytes(answer)
}

func (p *project) alias() string { return "feeder." + p.site + ".users" }

func (p *project) indices() []string {
	p.t.Helper()
	var names []string
	for name := range p.elastic(http.MethodGet, "/"+p.alias()+"*/_alias", "").ForEach {
		names = append(names, name.Str)
	}
	return names
}

// searchable returns what a search through the alias finds, without a refresh: each key's tags in column, joined by |.
func (p *project) searchable(column string) map[string]string {
	p.t.Helper()
	found := map[string]string{}
	for _, hit := range p.elastic(http.MethodPost, "/"+p.alias()+"/_search?ignore_unavailable=true", `{"size":10000}`).Get("hits.hits").Array() {
		var tags []string
		if list := hit.Get("_source." + column); list.Exists() {
			must(p.t, json.Unmarshal([]byte(list.Raw), &tags))
		}
		found[hit.Get("_id").Str] = strings.Join(tags, "|")
	}
	return found
}

func (p *project) cursor() string {
	p.t.Helper()
	return report[status.Cursor](p, "cursor", "show", "users")[0].Value.String()
}
