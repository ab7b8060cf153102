package source

import (
	"encoding/json"
	"fmt"
	"sort"

	"feeder/internal/fault"
	"feeder/internal/record"
)

// Plan is all that any worker needs to read an input. It is stored as JSON.
type Plan struct {
	Input  Input         `json:"input"`
	Schema record.Schema `json:"schema"`
	Shards []Shard       `json:"shards"`
	// Spans map positions back to places, in rising order.
	Spans []Span `json:"spans"`
	// Format is that of files whose content tells it, whatever their names.
	Format string `json:"format,omitempty"`
	// Times is private to package epoch.
	Times Times `json:"times,omitzero"`
	// TextKeys is private to package format.
	TextKeys TextKeys `json:"text_keys,omitzero"`
	// Detail is private to the source that made the plan.
	Detail json.RawMessage `json:"detail,omitempty"`
}

// TextKeys names the columns whose keys get their real values after the format has read them.
type TextKeys struct {
	// Keys is how many columns the key has. Columns are those and the foreign keys, by their place in the format's own schema.
	Keys    int   `json:"keys"`
	Columns []int `json:"columns"`
}

// Times names the columns that become times after the source has read them.
type Times struct {
	// Keys is how many columns the key has.
	Keys    int          `json:"keys"`
	Columns []TimeColumn `json:"columns"`
}

// TimeColumn is one of them, by its place in the source's own schema.
type TimeColumn struct {
	Place int          `json:"place"`
	From  record.Type  `json:"from"`
	To    record.Type  `json:"to"`
	Epoch record.Epoch `json:"epoch,omitzero"`
}

// Shard is a piece of an input that can be read on its own. Shards are in source order.
type Shard struct {
	Part int `json:"part"`
	// Start and End bound the shard within its part, in the format's own unit.
	Start int64 `json:"start"`
	End   int64 `json:"end"`
	// Position is the lowest that a record of this shard can have.
	Position int64 `json:"position"`
	// Rows is exactly how many rows and rejects reading the shard yields.
	Rows int64 `json:"rows"`
}

// Span says that position Base+n is line or row n of a place, counted from 1.
type Span struct {
	Base  int64  `json:"base"`
	Place string `json:"place"`
	Unit  string `json:"unit"`
}

// Rows returns how many records the input has.
func (p Plan) Rows() int64 {
	var rows int64
	for _, shard := range p.Shards {
		rows += shard.Rows
	}
	return rows
}

// DecodeDetail reads Detail into the value that the source's Plan had stored there.
func (p Plan) DecodeDetail(detail any) error {
	if err := json.Unmarshal(p.Detail, detail); err != nil {
		return fmt.Errorf("decode the plan of %s: %w", p.Input.Name, err)
	}
	return nil
}

// CheckStatedRows fails if the input's manifest states another number of records.
func (p Plan) CheckStatedRows() error {
	if stated := p.Input.Manifest.Rows; stated != nil && *stated != p.Rows() {
		return fault.BadInput.Errorf("%s has %d records, but its _MANIFEST.json states %d", p.Input.Name, p.Rows(), *stated)
	}
	return nil
}

// Locate names a position for people, such as "users/part-3.csv line 812".
func (p Plan) Locate(position int64) string {
	i := sort.Search(len(p.Spans), func(i int) bool { return p.Spans[i].Base >= position }) - 1
	if i < 0 {
		return p.Input.Name
	}
	span := p.Spans[i]
	return fmt.Sprintf("%s %s %d", span.Place, span.Unit, position-span.Base)
}
