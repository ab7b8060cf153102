package config

import (
	"strings"
	"time"

	"feeder/internal/spec"
)

func (d *draft) readCursor(v value) {
	c := &d.spec.Sync.Cursor
	d.cursorHidden = !v.r.sound(func() {
		if v.n.shape != mapping {
			set(&c.Column, value.text)(v)
			return
		}
		d.cursor = v.fields(keys{
			"column":  set(&c.Column, value.text),
			"overlap": d.readOverlap,
			"nulls":   set(&c.Nulls, oneOf(spec.IncludeNulls, spec.DeadLetterNulls, spec.FailOnNulls)),
		})
	})
}

// readOverlap takes a number for an integer cursor and a duration for a time. A bare 0 suits both.
func (d *draft) readOverlap(v value) {
	c := &d.spec.Sync.Cursor
	text, ok := v.text()
	if !ok {
		return
	}
	if strings.Trim(text, "0123456789_") != "" {
		setOptional(&c.Overlap, value.duration)(v)
		return
	}
	setOptional(&c.OverlapRows, atLeast[int64](0))(v)
	if c.OverlapRows != nil && *c.OverlapRows == 0 {
		c.Overlap = new(time.Duration(0))
	}
}

func (d *draft) checkCursor(f found) {
	c, incremental := d.spec.Sync.Cursor, d.spec.Source.Incremental
	if d.source.has("since") && !f.has("cursor") && !f.misspelt("cursor") {
		d.source["since"].fail("needs a cursor to take its value from, as in `cursor: updated_at`")
	}
	if d.cursor == nil || d.cursorHidden || d.modeHidden {
		return
	}
	switch {
	case !incremental:
		d.cursor.require(f["cursor"], "column", "updated_at")
	case c.OverlapRows != nil && c.Overlap == nil:
		d.cursor["overlap"].fail("with `mode: incremental` the cursor is a partition's time, so the overlap needs a unit, as in 48h")
	case c.Column == "" && c.Nulls != "":
		d.cursor["nulls"].fail("applies only with a column")
	}
}
