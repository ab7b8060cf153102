package config

import (
	"strings"

	"feeder/internal/spec"
)

func (s *servingDraft) readPumpkin(v value) {
	v.fields(&s.Pumpkin, readers{"fixed": s.readFixed, "picks": s.pipelineInto(&s.Pumpkin.Picks, spec.Lists)})
}

func (s *servingDraft) readFixed(v value) {
	if v.n.shape == scalar && !v.n.quoted && strings.Contains(v.n.text, ",") {
		v.fail("write several ids as a list, as in [1, 2], and an id that holds a comma in quotes")
		return
	}
	lines := map[string]int{}
	for _, entry := range v.items() {
		var item spec.FixedItem
		entry.into(&item)
		if first, twice := lines[item.ID]; twice {
			entry.fail("this id is listed twice (the first is on line %d)", first)
		} else if item.ID != "" {
			lines[item.ID] = entry.at.line
			s.Pumpkin.Fixed = append(s.Pumpkin.Fixed, item)
		}
	}
}
