package manual

import (
	"io/fs"
	"regexp"
	"slices"
	"testing"

	"feeder/internal/run/alerting"
)

// Notices, feeder status and the console link to the heading that has the alert's name.
func TestRunbookHasAnEntryForEveryAlert(t *testing.T) {
	entries := anchors(read(t, "docs/runbook.md"))
	for _, name := range alerting.Names() {
		if !slices.Contains(entries, string(name)) {
			t.Errorf("docs/runbook.md has no heading %s", name)
		}
	}
}

func TestLinksFromDeployLeadIntoTheManual(t *testing.T) {
	link := regexp.MustCompile(`(docs/[\w/-]+\.md)(?:#([\w-]+))?`)
	files, err := fs.Glob(root, "deploy/*/*.*")
	must(t, err)
	anchored := 0
	for _, file := range files {
		for _, match := range link.FindAllStringSubmatch(read(t, file), -1) {
			page, anchor := read(t, match[1]), match[2]
			if anchor == "" {
				continue
			}
			anchored++
			if !slices.Contains(anchors(page), anchor) {
				t.Errorf("%s: the link %s leads nowhere", file, match[0])
			}
		}
	}
	if anchored == 0 {
		t.Error("no file in deploy links to a heading")
	}
}
