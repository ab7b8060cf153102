package httpapi

import (
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// signs are what a page says about later pages, whatever the settings say.
type signs struct {
	// flag names a key such as has_more that is true, and last says that one is false.
	flag string
	last bool
	// pointer names something that looks like the next page's token or link.
	pointer string
	// hint names a cursor or a total that suggests more, but that a last page may have too.
	hint string

	items   string
	records int
}

const maxSignDepth = 3

var (
	separators = strings.NewReplacer("_", "", "-", "")
	flagKey    = regexp.MustCompile(`^(hasmore|hasnext|more)(pages?|results|items|records|data)?$`)
	pointerKey = regexp.MustCompile(`^((@?odata\.)?next(page|records)?(token|cursor|link|ur[li]|offset|marker|key)?|` +
		`continuation(token)?|pagetoken)$`)
	countKey  = regexp.MustCompile(`^(totalpages|pagecount|lastpage)$`)
	cursorKey = regexp.MustCompile(`^((end)?cursor|after|offset|scrollid)$`)
	totalKey  = regexp.MustCompile(`^(total(count|results|items|records|size|elements)?|count)$`)

	linkValue = regexp.MustCompile(`<([^>]*)>((?:[^,"]|"[^"]*")*)`)
	linkRel   = regexp.MustCompile(`;\s*rel\s*=\s*(?:"([^"]*)"|([^\s;]+))`)
)

func readSigns(doc document, items string, records int) signs {
	s := signs{items: items, records: records}
	if nextLink(doc.header) != "" {
		s.pointer = "the Link header"
	}
	if items != "" {
		s.search(doc.root, "", maxSignDepth)
	}
	return s
}

// search stays out of the records, whose keys mean nothing for paging.
func (s *signs) search(in gjson.Result, prefix string, depth int) {
	for key, value := range in.ForEach {
		path, name := prefix+key.String(), separators.Replace(strings.ToLower(key.Str))
		switch {
		case path == s.items:
		case flagKey.MatchString(name) && value.Type == gjson.True:
			s.flag = path
		case flagKey.MatchString(name) && value.Type == gjson.False:
			s.last = true
		case pointerKey.MatchString(name) && filled(value), countKey.MatchString(name) && value.Num > 1, name == "rel" && value.Str == "next":
			s.pointer = path
		case cursorKey.MatchString(name) && value.Str != "" && value.Str != "0", totalKey.MatchString(name) && value.Num > float64(s.records):
			s.hint = path
		case depth > 1 && (value.IsObject() || value.IsArray() && name == "links"):
			s.search(value, path+".", depth-1)
		}
	}
}

// nextLink returns the target of the Link header's next relation, if there is one.
func nextLink(header http.Header) string {
	for _, link := range linkValue.FindAllStringSubmatch(strings.Join(header.Values("Link"), ","), -1) {
		rel := linkRel.FindStringSubmatch(strings.ToLower(link[2]))
		if rel != nil && slices.Contains(strings.Fields(rel[1]+rel[2]), "next") {
			return strings.TrimSpace(link[1])
		}
	}
	return ""
}
