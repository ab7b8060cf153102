package database

import (
	"encoding/json"

	"feeder/internal/fault"
	"feeder/internal/source"
)

// phase is one range of cursor values. A scan reads them in this order.
type phase int

const (
	inWindow phase = iota
	nullCursor
	blankCursor // times before firstDay, which count as NULL
	inFuture
	finished
)

// phases returns the conditions of each phase that q calls for.
func (l *layout) phases(q source.Query) (map[phase][]condition, error) {
	if l.cursor < 0 {
		return map[phase][]condition{inWindow: nil}, nil
	}
	c, upper := l.read[l.cursor], q.Head.Upper
	for _, mark := range []source.Mark{q.Lower, upper} {
		if _, isTime := mark.Time(); !mark.IsZero() && isTime != c.kind.isTime() {
			return nil, fault.Config.Errorf("the cursor column %q has the type %s, which %s does not fit (after changing the column, "+
				"run: feeder cursor reset)",
				c.name, c.typeName, mark)
		}
	}
	phases := map[phase][]condition{nullCursor: {{column: c, op: isNull}}}
	if c.kind == integer {
		if !upper.IsZero() {
			phases[inWindow] = []condition{{c, "<=", upper.String()}}
			if !q.Lower.IsZero() {
				phases[inWindow] = append(phases[inWindow], condition{c, ">=", q.Lower.String()})
			}
		}
		return phases, nil
	}

	zone, least := c.zoneOf(l.zone), max(firstDay, c.least)
	from, future := least, least
	phases[blankCursor] = []condition{{c, "<", least}}
	if t, set := q.Lower.Time(); set {
		from = max(from, c.spell(earliestWall(t, zone)))
	}
	if t, set := upper.Time(); set {
		to := c.spell(wallAt(t, zone))
		phases[inWindow], future = []condition{{c, ">=", from}, {c, "<=", to}}, to
	}
	if !q.Future.IsZero() {
		phases[inFuture] = []condition{{c, ">", max(future, c.spell(wallAt(q.Future, zone)))}}
	}
	return phases, nil
}

// place is how far a scan has got. It is the content of Page.Resume.
type place struct {
	Phase phase `json:"phase"`
	// Rows is how many have been yielded.
	Rows int64 `json:"rows"`
	// Last has the sort columns of the phase's latest row, with nil for NULL.
	// They are bytes because a key need not be valid UTF-8.
	Last [][]byte `json:"last,omitempty"`
	// Tie is set while some rows that sort equal to Last are still to come.
	Tie *tie `json:"tie,omitempty"`
	// Limit, if set, is fewer rows than a page may have, because rows have been large.
	Limit int `json:"limit,omitempty"`
}

// tie is a place among rows that only a hash of their content can put in order.
type tie struct {
	Digest string `json:"digest"`
	// Seen counts the rows with that digest, which are all alike, that have been yielded.
	Seen int `json:"seen"`
}

func (t *tie) pass(digest string) {
	if digest != t.Digest {
		*t = tie{Digest: digest}
	}
	t.Seen++
}

func (p place) encode() []byte {
	encoded, _ := json.Marshal(p) // its types cannot fail
	return encoded
}

func decodePlace(encoded []byte, sortColumns int) (place, error) {
	var p place
	if len(encoded) == 0 {
		return p, nil
	}
	if err := json.Unmarshal(encoded, &p); err != nil || (p.Last != nil || p.Tie != nil) && len(p.Last) != sortColumns {
		return p, fault.Config.Errorf("the saved place of the scan does not fit this key and cursor (run: feeder cursor reset)")
	}
	return p, nil
}

func (p place) last() row {
	r := make(row, len(p.Last))
	for i, value := range p.Last {
		r[i] = cell{String: string(value), Valid: value != nil}
	}
	return r
}

func (p *place) setLast(r row) {
	p.Last = make([][]byte, len(r))
	for i, c := range r {
		if c.Valid {
			p.Last[i] = append([]byte{}, c.String...)
		}
	}
}
