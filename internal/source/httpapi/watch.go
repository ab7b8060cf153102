package httpapi

import (
	"slices"

	"github.com/tidwall/gjson"
	"github.com/zeebo/xxh3"

	"feeder/internal/fault"
)

const (
	// maxEmptyPages is high because an API that filters after paging gives long empty stretches.
	maxEmptyPages = 1000
	// maxRepeats allows for a page that comes again because the data moved under an offset.
	maxRepeats = 3
	recentKept = 8
)

var errSamePage = fault.BadInput.Errorf("the source returns the same page for ever: these records came on an earlier page; " +
	"check that `paging:` names the parameter that the API reads")

// watch notices a source that would never end.
type watch struct {
	Pointers cycle `json:"pointers,omitzero"`
	Contents cycle `json:"contents,omitzero"`
	Repeats  int   `json:"repeats,omitempty"`
	Empty    int   `json:"empty,omitempty"`
}

func (w *watch) observe(items []gjson.Result, next onward) error {
	if next.pointer != "" && w.Pointers.repeats(xxh3.HashString(next.pointer)) {
		return fault.BadInput.Errorf("the source returns the same page for ever: its next token or link is one that was already followed; " +
			"check `paging:`")
	}
	if len(items) == 0 {
		w.Empty++
		if next.more && w.Empty >= maxEmptyPages {
			return fault.BadInput.Errorf("the source returns empty pages for ever: %d in a row, each promising more", w.Empty)
		}
		return nil
	}
	w.Empty = 0
	var content uint64
	for _, item := range items {
		content += xxh3.HashString(item.Raw)
	}
	if w.Contents.repeats(content) {
		w.Repeats++
		if w.Repeats >= maxRepeats {
			return errSamePage
		}
	}
	return nil
}

// cycle finds a sequence that repeats, in constant space. The recent values catch a short
// cycle at once. The anchor moves at each power of two, which catches any other (Brent's method).
type cycle struct {
	Recent []uint64 `json:"recent"`
	Anchor uint64   `json:"anchor"`
	Count  int64    `json:"count"`
}

func (c *cycle) repeats(value uint64) bool {
	seen := c.Count > 0 && value == c.Anchor || slices.Contains(c.Recent, value)
	c.Recent = append(c.Recent[max(0, len(c.Recent)-recentKept+1):], value)
	c.Count++
	if c.Count&(c.Count-1) == 0 {
		c.Anchor = value
	}
	return seen
}
