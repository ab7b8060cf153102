package config

import (
	"strings"
	"time"
)

func (d *draft) readCursor(v value) {
	d.cursorHidden = !v.r.sound(func() { v.fields(&d.spec.Sync.Cursor, readers{"overlap": d.readOverlap}) })
}

// readOverlap takes a number for an integer cursor and a duration for a time. A bare 0 suits both.
func (d *draft) readOverlap(v value) {
	c := &d.spec.Sync.Cursor
	text, ok := v.text()
	if !ok {
		return
	}
	if strings.Trim(text, "0123456789_") != "" {
		v.into(&c.Overlap)
		return
	}
	rows, ok := v.integer()
	if !ok {
		return
	}
	c.OverlapRows = &rows
	if rows == 0 {
		c.Overlap = new(time.Duration(0))
	}
}

func (d *draft) checkCursor(f found) {
	c, incremental := d.spec.Sync.Cursor, d.spec.Source.Incremental
	source, cursor := f.under("source"), f.under("cursor")
	if source.has("since") && !f.mentions("cursor") {
		source["since"].fail("needs a cursor to take its value from, as in `cursor: updated_at`")
	}
	if cursor == nil || d.cursorHidden || d.modeHidden {
		return
	}
	switch {
	case !incremental:
		cursor.require(f["cursor"], "column", "updated_at")
	case c.OverlapRows != nil && c.Overlap == nil:
		cursor["overlap"].fail("with `mode: incremental` the cursor is a partition's time, so the overlap needs a unit, as in 48h")
	case c.Column == "" && c.Nulls != "":
		cursor["nulls"].fail("applies only with a column")
	}
}
