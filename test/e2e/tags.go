package e2e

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

// NewTagsProject is NewProject for the kind tags. Its indices are deleted when the test ends.
func NewTagsProject(t *testing.T, pipeline string) *Project {
	t.Helper()
	p := NewProjectOf(t, spec.Tags, localstack.Elasticsearch, pipeline)
	t.Cleanup(func() {
		for _, index := range p.Indices() {
			p.Elastic(http.MethodDelete, "/"+index, "")
		}
	})
	return p
}

// Elastic asks the real Elasticsearch directly, as a user's own client would.
func (p *Project) Elastic(method, path, body string) gjson.Result {
	p.T.Helper()
	url := "http://" + stacktest.Address(p.T, localstack.Elasticsearch) + path
	request, err := http.NewRequestWithContext(context.WithoutCancel(p.T.Context()), method, url, strings.NewReader(body))
	Must(p.T, err)
	request.Header.Set("Content-Type", "application/json")
	reply, err := http.DefaultClient.Do(request)
	Must(p.T, err)
	defer reply.Body.Close()
	answer, err := io.ReadAll(reply.Body)
	Must(p.T, err)
	if reply.StatusCode >= http.StatusMultipleChoices {
		p.T.Fatalf("%s %s: %s %s", method, path, reply.Status, answer)
	}
	return gjson.ParseBytes(answer)
}

func (p *Project) Alias() string { return "feeder." + p.Site + ".users" }

func (p *Project) Indices() []string {
	p.T.Helper()
	var names []string
	for name := range p.Elastic(http.MethodGet, "/"+p.Alias()+"*/_alias", "").ForEach {
		names = append(names, name.Str)
	}
	return names
}

// Searchable returns what a search through the alias finds, without a refresh: each key's tags in column, joined by |.
func (p *Project) Searchable(column string) map[string]string {
	p.T.Helper()
	found := map[string]string{}
	answer := p.Elastic(http.MethodPost, "/"+p.Alias()+"/_search?ignore_unavailable=true", `{"size":10000}`)
	for _, hit := range answer.Get("hits.hits").Array() {
		var tags []string
		if list := hit.Get("_source." + column); list.Exists() {
			Must(p.T, json.Unmarshal([]byte(list.Raw), &tags))
		}
		found[hit.Get("_id").Str] = strings.Join(tags, "|")
	}
	return found
}

func (p *Project) Cursor() string {
	p.T.Helper()
	return Report[status.Cursor](p, "cursor", "show", "users")[0].Value.String()
}
