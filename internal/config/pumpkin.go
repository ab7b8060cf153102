package config

import (
	"strings"
	"time"

	"feeder/internal/spec"
)

func (s *servingDraft) readPumpkin(v value) {
	p := &s.Pumpkin
	v.fields(keys{
		"fixed":   s.readFixed,
		"picks":   set(&p.Picks, s.pipelineOf(spec.Lists)),
		"timeout": set(&p.Timeout, lasting(time.Millisecond)),
		"share":   set(&p.Share, value.fraction),
		"refresh": set(&p.Refresh, lasting(time.Millisecond)),
		"check":   set(&p.Check, lasting(time.Millisecond)),
	})
}

func (s *servingDraft) readFixed(v value) {
	if v.n.shape == scalar && !v.n.quoted && strings.Contains(v.n.text, ",") {
		v.fail("write several ids as a list, as in [1, 2], and an id that holds a comma in quotes")
		return
	}
	lines := map[string]int{}
	for _, entry := range v.items() {
		var item spec.FixedItem
		id := set(&item.ID, value.text)
		if entry.n.shape == mapping {
			entry.fields(keys{"id": id, "author": set(&item.Author, value.text)}).require(entry, "id", "123")
		} else {
			id(entry)
		}
		if first, twice := lines[item.ID]; twice {
			entry.fail("this id is listed twice (the first is on line %d)", first)
		} else if item.ID != "" {
			lines[item.ID] = entry.at.line
			s.Pumpkin.Fixed = append(s.Pumpkin.Fixed, item)
		}
	}
}
