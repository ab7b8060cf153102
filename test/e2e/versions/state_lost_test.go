package versions

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"feeder/internal/localstack"
	"feeder/internal/spec"
	"feeder/test/e2e"
)

func TestShrunkenSnapshotAfterAWipeIsHeld(t *testing.T) {
	p := e2e.NewProjectOf(t, spec.Rules, localstack.Redis, "source: {file: rules.jsonl}")
	blocks := func(n int) {
		var text strings.Builder
		for i := range n {
			fmt.Fprintln(&text, e2e.BlockRule(fmt.Sprint("r", i), fmt.Sprint(i), 1))
		}
		p.Write("rules.jsonl", text.String())
	}
	blocks(200)
	p.Do(0, "run")
	p.WipeKeys("rules:")
	e2e.Equal(t, "alerts", p.Alerts(), "restored")

	blocks(3)
	heldBy(p, "restored")
	e2e.Equal(t, "alerts", p.Alerts(), "held restored")
	e2e.Equal(t, "the new blocks", p.Status().Live.Rows, 3)
	blocks(200)
	p.Do(0, "run")
	e2e.Equal(t, "alerts after a whole snapshot", p.Alerts(), "")
}

func TestShrunkenSourceAfterALostIndexIsHeld(t *testing.T) {
	p := e2e.NewTagsProject(t, e2e.TagsFromFile)
	p.Write("movies.jsonl", e2e.JSONLines(e2e.Films(1, 200, "a", 1)...))
	p.Syncs(200)
	for index := range p.Elastic(http.MethodGet, "/_alias/"+p.Status().Live.Alias, "").Map() {
		p.Elastic(http.MethodDelete, "/"+index, "")
	}

	p.Write("movies.jsonl", e2e.JSONLines(e2e.Films(1, 3, "a", 2)...))
	heldBy(p, "restored")
	e2e.Contains(t, p.Alerts(), "restored")
	p.Do(0, "approve")
	p.Shows(e2e.AsFound(e2e.Films(1, 3, "a", 2)))
	e2e.Equal(t, "alerts", p.Alerts(), "")
}
