package httpapi

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"feeder/internal/fault"
	"feeder/internal/source"
	"feeder/internal/source/format/table"
)

// These bound the names that a scan keeps for its advice.
const (
	maxNames     = 256
	maxNameBytes = 64
)

// unseen finds the selected columns that no record of a full read has. An API has no schema to look them up in.
type unseen struct {
	Columns []string `json:"columns,omitempty"`
	// Names are some of those that the records do have.
	Names []string `json:"names,omitempty"`
}

// awaited returns the columns that a query must come upon. A window may well lack a rare one.
func awaited(q source.Query) unseen {
	if q.Want.Loose || len(q.Keys) > 0 || !q.Snapshot && !q.Lower.IsZero() {
		return unseen{}
	}
	optional := func(name string) bool { return slices.Contains(q.Want.Optional, name) }
	return unseen{Columns: slices.DeleteFunc(slices.Clone(q.Want.Select), optional)}
}

// observe follows the decoding of the items.
func (u *unseen) observe(d *decoder, items []gjson.Result, hide secrets) {
	u.Columns = slices.DeleteFunc(u.Columns, func(name string) bool { return d.columns[d.index[name]].seenAt > 0 })
	if len(u.Columns) == 0 {
		*u = unseen{}
		return
	}
	met := map[string]bool{}
	for _, item := range items {
		if !item.IsObject() {
			continue
		}
		for name := range d.paths.Fields(item) {
			if met[name] || len(name) > maxNameBytes || len(u.Names) == maxNames {
				continue
			}
			met[name] = true
			if shown := hide.scrub(name); !slices.Contains(u.Names, shown) {
				u.Names = append(u.Names, strings.Clone(shown))
			}
		}
	}
}

// check is for the end of the read. One without records says nothing about columns.
func (u *unseen) check(want source.Want) error {
	if len(u.Names) == 0 {
		return nil
	}
	others := slices.DeleteFunc(slices.Clone(u.Names), func(name string) bool { return slices.Contains(want.Select, name) })
	lacking := slices.DeleteFunc(slices.Clone(u.Columns), func(name string) bool {
		return slices.Contains(want.Rare, name) && table.Nearest(name, others) == ""
	})
	if err := table.Lacking("the API", u.Names, lacking); err != nil {
		return fault.Config.Errorf("%w; if the name is right and every record may lack it, declare its type under `columns:`", err)
	}
	return nil
}
