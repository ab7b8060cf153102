package config

import (
	"slices"

	"feeder/internal/record"
)

func (d *draft) checkLists(f found) {
	p := &d.spec
	score := role{"score", []string{p.List.Score}, f["score"]}
	apart(role{"item", []string{d.item}, f["item"]}, score, role{"group_by", d.groupBy, f["group_by"]})
	apart(score, d.coversRole())
	for _, m := range d.mentions {
		if m.at.parentKey != "covers" && p.List.Score != "" && m.column != p.List.Score {
			m.at.fail("a lists pipeline has limits only for its score column, %s", f["score"].shown())
		}
	}
	p.Key = slices.Concat(d.groupBy, []string{d.item})
	d.selectBesidesKey(p.List.Score, p.Covers.Column)
	d.declare(p.List.Score, record.Float)
}
