package test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"feeder/internal/localstack"
	"feeder/internal/spec"
)

func TestShrunkenSnapshotAfterAWipeIsHeld(t *testing.T) {
	p := newProjectOf(t, spec.Rules, localstack.Redis, "source: {file: rules.jsonl}")
	blocks := func(n int) {
		var text strings.Builder
		for i := range n {
			fmt.Fprintln(&text, blockRule(fmt.Sprint("r", i), fmt.Sprint(i), 1))
		}
		p.write("rules.jsonl", text.String())
	}
	blocks(200)
	p.do(0, "run")
	p.wipeKeys("rules:")
	equal(t, "alerts", p.alerts(), "restored")

	blocks(3)
	p.heldBy("restored")
	equal(t, "alerts", p.alerts(), "held restored")
	equal(t, "the new blocks", p.status().Live.Rows, 3)
	blocks(200)
	p.do(0, "run")
	equal(t, "alerts after a whole snapshot", p.alerts(), "")
}

func TestShrunkenSourceAfterALostIndexIsHeld(t *testing.T) {
	p := newTagsProject(t, tagsFromFile)
	p.write("movies.jsonl", jsonLines(films(1, 200, "a", 1)...))
	p.syncs(200)
	for index := range p.elastic(http.MethodGet, "/_alias/"+p.status().Live.Alias, "").Map() {
		p.elastic(http.MethodDelete, "/"+index, "")
	}

	p.write("movies.jsonl", jsonLines(films(1, 3, "a", 2)...))
	p.heldBy("restored")
	contains(t, p.alerts(), "restored")
	p.do(0, "approve")
	p.shows(asFound(films(1, 3, "a", 2)))
	equal(t, "alerts", p.alerts(), "")
}
