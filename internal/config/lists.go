package config

import (
	"slices"

	"feeder/internal/record"
	"feeder/internal/spec"
)

func listsKeys(d *draft) (keys, func(value, found)) {
	return keys{
		"item":     set(&d.item, value.text),
		"score":    set(&d.spec.List.Score, value.text),
		"group_by": set(&d.groupBy, value.columnNames),
		"top":      set(&d.spec.List.Top, between(1, spec.MaxTop)),
		// All lists always switch together, which meets both values.
		"atomic":   set(new(bool), value.boolean),
		"covers":   d.readCovers,
		"validate": d.readValidate,
		"confirm":  d.readConfirm,
	}, d.checkLists
}

func (d *draft) checkLists(v value, f found) {
	f.require(v, "item", "movie_id")
	f.require(v, "score", "plays")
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
