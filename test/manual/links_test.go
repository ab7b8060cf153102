package manual

import (
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	codeBlock   = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	heading     = regexp.MustCompile(`(?m)^#{1,6} (.*)$`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN_ -]`)
	localLink   = regexp.MustCompile(`]\(([^:)#\s]*)(?:#([^)\s]*))?\)`)
)

// anchors returns the anchor of each of a page's headings, as GitHub spells it.
func anchors(page string) (all []string) {
	earlier := map[string]int{}
	for _, match := range heading.FindAllStringSubmatch(codeBlock.ReplaceAllString(page, ""), -1) {
		anchor := strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
		if n := earlier[anchor]; n > 0 {
			all = append(all, fmt.Sprint(anchor, "-", n))
		} else {
			all = append(all, anchor)
		}
		earlier[anchor]++
	}
	return all
}

func TestAnchorsAreSpeltExactly(t *testing.T) {
	got := anchors("# The `run.id`, and more\n```sh\n# a comment\n```\n## Kafka's TLS/SASL\n## Limits\n### Limits\n")
	if want := []string{"the-runid-and-more", "kafkas-tlssasl", "limits", "limits-1"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestLinksInTheManualLeadSomewhere(t *testing.T) {
	anchorsOf := map[string][]string{}
	for _, page := range append(pages(t), "CHANGELOG.md") {
		anchorsOf[page] = anchors(read(t, page))
	}
	for page := range anchorsOf {
		for _, link := range localLink.FindAllStringSubmatch(codeBlock.ReplaceAllString(read(t, page), ""), -1) {
			target, anchor := page, link[2]
			if link[1] != "" {
				target = path.Join(path.Dir(page), link[1])
			}
			_, err := fs.Stat(root, target)
			if err != nil || anchor != "" && !slices.Contains(anchorsOf[target], anchor) {
				t.Errorf("%s: the link %s leads nowhere", page, link[0][1:])
			}
		}
	}
}

func TestTheTableOfPagesHasEveryPage(t *testing.T) {
	listed := map[string]bool{"README.md": true, "docs/README.md": true}
	for _, row := range regexp.MustCompile(`(?m)^\| \[[^]]+]\(([^)]+)\)`).FindAllStringSubmatch(read(t, "docs/README.md"), -1) {
		listed[path.Join("docs", row[1])] = true
	}
	for _, page := range pages(t) {
		if !listed[page] {
			t.Errorf("docs/README.md has no row for %s", page)
		}
	}
}
