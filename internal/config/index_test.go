package config_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// sections gives, for each heading of docs/config.md with a table of keys, how the paths of those keys end before them.
var sections = map[string]string{
	"Top level": "", "Connections": "connections.*", "Object stores": "connections.*", "Pipelines": "pipelines.*", "Realtime": "realtime",
	"Tags": "pipelines.*", "Vectors": "pipelines.*", "Lists": "pipelines.*", "Rules": "pipelines.*", "Source": "source", "Files": "source",
	"Databases": "source", "HTTP": "source", "Covers": "covers", "Schedule": "schedule", "Validate": "validate", "Budget": "budget.*",
	"Serving": "serving", "Scenes": "scenes.*", "Time, memory and load": "serving", "Access and peers": "serving", "Pumpkin": "serving", "Monitor": "monitor",
}

// A row is a key in one of the reference's tables.
type row struct {
	section, meaning string
	ending           []string
	used             bool
}

var (
	inCode      = regexp.MustCompile("`([^`]+)`")
	placeholder = regexp.MustCompile(`\b[A-Z]{4,}\b`)
	link        = regexp.MustCompile(`\[([^]]*)]\([^)]*\)`)
)

func referenceRows(t *testing.T) (rows []row) {
	t.Helper()
	var section string
	var header []string
	for line := range strings.SplitSeq(reference(t), "\n") {
		cells := strings.Split(strings.Trim(line, "| "), " |")
		switch {
		case strings.HasPrefix(line, "##"):
			section = strings.TrimLeft(line, "# ")
		case !strings.HasPrefix(line, "|"):
			header = nil
		case header == nil:
			header = cells
		case header[0] == "Key":
			meaning := link.ReplaceAllString(strings.TrimSpace(cells[len(cells)-1]), "$1")
			if i := slices.Index(header, " Default"); i > 0 && i < len(cells)-1 && strings.TrimSpace(cells[i]) != "" {
				meaning += " Default:" + cells[i] + "."
			}
			var last string
			for _, key := range inCode.FindAllStringSubmatch(cells[0], -1) {
				if key[1][0] == '.' {
					key[1] = last[:strings.LastIndexByte(last, '.')] + key[1]
				}
				last = key[1]
				ending := strings.Split(strings.TrimPrefix(sections[section]+"."+placeholder.ReplaceAllString(last, "*"), "."), ".")
				rows = append(rows, row{section: section, meaning: meaning, ending: ending, used: last == "x-NAME"})
			}
		}
	}
	return rows
}

// rowOf returns the first row that matches most of the path's end, or nil.
func rowOf(rows []row, path []string) (best *row) {
	for i, r := range rows {
		from := len(path) - len(r.ending)
		if from < 0 || from > 0 && r.section == "Top level" || !slices.EqualFunc(r.ending, path[from:], func(a, b string) bool { return a == b || a == "*" }) {
			continue
		}
		rows[i].used = true
		if best == nil || len(r.ending) > len(best.ending) {
			best = &rows[i]
		}
	}
	return best
}

// generateIndex also fails the test for a key that the reference lacks, and for a row of a key that the loader lacks.
func generateIndex(t *testing.T, root *setting, byKind map[string]*setting, rows []row) []byte {
	t.Helper()
	kinds := map[string][]string{}
	for _, kind := range pipelineKinds {
		byKind[kind].all(func(s *setting) { kinds[fmt.Sprint(s.path)] = append(kinds[fmt.Sprint(s.path)], kind) })
	}
	page := []byte("# Config keys\n\n<!-- Written by `make generate` from the loader. -->\n\n" +
		"Every key that `feeder.yaml` takes, with the section of the [reference](config.md) that explains it. NAME is one that you choose.\n" +
		"A key such as `cursor` or `throttle` stands here by the keys under it. Each step under `budget` takes the keys of [Budget](config.md#budget).\n\n| Key | Kinds | Words | See |\n|---|---|---|---|\n")
	root.all(func(s *setting) {
		var r *row
		for n := len(s.path); r == nil && n > 1 || n == len(s.path); n-- {
			r = rowOf(rows, s.path[:n])
		}
		if slices.Contains(s.path[:max(len(s.path)-2, 0)], "budget") || s.keys != nil && r == nil || s.path[len(s.path)-1] == stray && s.words == nil {
			return
		}
		name := strings.ReplaceAll(strings.Join(s.path, "."), stray, "NAME")
		if r == nil {
			t.Errorf("docs/config.md has no row for %s", name)
			return
		}
		owners := kinds[fmt.Sprint(s.path)]
		if len(owners) == len(pipelineKinds) {
			owners = []string{"all"}
		}
		anchor := strings.NewReplacer(" ", "-", ",", "").Replace(strings.ToLower(r.section))
		page = fmt.Appendf(page, "| `%s` | %s | %s | [%s](config.md#%s) |\n", name, strings.Join(owners, ", "), strings.ReplaceAll("`"+strings.Join(s.words, "` `")+"`", "``", ""), r.section, anchor)
	})
	for _, r := range rows {
		if !r.used {
			t.Errorf("docs/config.md has %s under %s, which the loader does not take", r.ending, r.section)
		}
	}
	return page
}
