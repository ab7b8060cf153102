package checks

import (
	"math"
	"time"

	"github.com/zeebo/xxh3"

	"feeder/internal/record"
	"feeder/internal/spec"
)

const (
	// fewRows is the least number of rows that says anything about a column.
	fewRows = 10
	// minEmbedding is the shortest list that is taken for an embedding without being declared as one.
	minEmbedding = 4
	// One value dominates a sample of at least minDominated values if at most strayShare of them differ from it.
	minDominated            = 50
	strayShare   spec.Share = 0.05
)

// ValueTally counts the values of one column that are not null.
type ValueTally struct {
	// Empty counts the empty texts and lists, and Zero the lists of nothing but zeros.
	Empty int64 `json:"empty,omitempty"`
	Zero  int64 `json:"zero,omitempty"`
	// Varied says that the values which are not empty differ. Until they do, Same counts them and First is their identity.
	Varied bool   `json:"varied,omitempty"`
	Same   int64  `json:"same,omitempty"`
	First  uint64 `json:"first,omitempty"`
}

func (t *ValueTally) count(v record.Value) {
	if isEmpty(v) {
		t.Empty++
		return
	}
	if isNumberList(v.Type()) && allZero(v) {
		t.Zero++
	}
	if !t.Varied {
		t.add(ValueTally{Same: 1, First: identity(v)})
	}
}

func (t *ValueTally) add(later ValueTally) {
	t.Empty += later.Empty
	t.Zero += later.Zero
	differ := t.Same > 0 && later.Same > 0 && t.First != later.First
	switch {
	case t.Varied || later.Varied || differ:
		t.Varied, t.Same, t.First = true, 0, 0
	case later.Same > 0:
		t.Same, t.First = t.Same+later.Same, later.First
	}
}

func isEmpty(v record.Value) bool {
	return v.Size() == 0 && (v.Type() == record.String || v.Type().IsList())
}

func isFilled(v record.Value) bool { return !v.IsNull() && !v.IsNaN() && !isEmpty(v) }

func isNumberList(t record.Type) bool { return t.IsList() && t.Elem().IsNumber() }

func allZero(list record.Value) bool {
	for elem := range list.Elements() {
		if elem.IsNull() || elem.Float() != 0 {
			return false
		}
	}
	return true
}

// identity is equal for equal values of one column. Multiplying by zero leaves both 0 and -0, which count as one.
func identity(v record.Value) uint64 {
	switch v.Type() {
	case record.Int64, record.Bool:
		return uint64(v.Int())
	case record.Float:
		if v.Float() == 0 {
			return 0
		}
		return math.Float64bits(v.Float())
	case record.Timestamp:
		return uint64(v.Time().UnixNano())
	default:
		return xxh3.HashString(v.Text())
	}
}

// Content describes the values of a column that are not null.
type Content struct {
	// Empty is the share of them that are empty, and Zero the share of the others that are lists of zeros.
	Empty spec.Share `json:"empty,omitempty"`
	Zero  spec.Share `json:"zero,omitempty"`
	// Varied is the share of the sampled values that differ from the commonest, or zero if only a few do.
	Varied spec.Share `json:"varied,omitempty"`
	// Dense says that the sampled lists which are not zero look like embeddings.
	Dense bool `json:"dense,omitempty"`
	// Times is set if every sampled value reads as a time.
	Times span `json:"times,omitzero"`
}

// A span is from the oldest to the newest of some times, in Unix seconds.
type span struct {
	Oldest int64 `json:"oldest"`
	Newest int64 `json:"newest"`
}

// contentOf describes a column by its exact counts and by its filled values in a sample.
func contentOf(tally *Tally, column int, sample []record.Value, large []Large) Content {
	counts := tally.values(column)
	return Content{
		Empty:  spec.ShareOf(counts.Empty, tally.given(column)),
		Zero:   spec.ShareOf(counts.Zero, tally.filled(column)),
		Varied: variedShare(sample, large),
		Dense:  dense(sample),
		Times:  spanOf(sample),
	}
}

// estimate profiles a column by a sample alone. It takes a few filled values, or a few vectors that are not zero, for none.
func estimate(rows [][]record.Value, column int) ColumnProfile {
	var tally Tally
	for _, row := range rows {
		tally.count(row[column : column+1])
	}
	content := contentOf(&tally, 0, filledValues(rows, column), nil)
	if content.Empty > 0 && tally.filled(0) < fewRows {
		content.Empty = 1
	}
	if content.Zero > 0 && tally.filled(0)-tally.values(0).Zero < fewRows {
		content.Zero = 1
	}
	return ColumnProfile{NullRate: spec.ShareOf(tally.nulls(0), tally.Valid), Content: &content}
}

// Partial reports whether p lacks the columns' Content, as the profiles of the first release do.
func (p *Profile) Partial() bool { return len(p.Columns) > 0 && p.Columns[0].Content == nil }

// Complete estimates what a partial profile lacks from some of its version's rows.
func (p *Profile) Complete(rows [][]record.Value) {
	for i := range p.Columns {
		p.Columns[i].Content = estimate(rows, i).Content
	}
}

func filledValues(rows [][]record.Value, column int) []record.Value {
	var values []record.Value
	for _, row := range rows {
		if isFilled(row[column]) {
			values = append(values, row[column])
		}
	}
	return values
}

// commonest returns the value that a sample has most often, and how many of its values differ from that.
// The value is null if it is one of the large ones.
func commonest(sample []record.Value, large []Large) (value record.Value, others int64) {
	counts, most := map[uint64]int64{}, int64(0)
	for _, v := range sample {
		id := identity(v)
		counts[id]++
		if counts[id] > most {
			value, most = v, counts[id]
		}
	}
	for _, v := range large {
		counts[v.Identity]++
		if counts[v.Identity] > most {
			most = counts[v.Identity]
			value = record.Value{}
		}
	}
	return value, int64(len(sample)+len(large)) - most
}

// dominant returns the value that nearly all of a sample has, if there is one, and the share of the others.
func dominant(sample []record.Value, large []Large) (value record.Value, others spec.Share, ok bool) {
	value, count := commonest(sample, large)
	size := int64(len(sample) + len(large))
	others = spec.ShareOf(count, size)
	return value, others, size >= minDominated && others <= strayShare
}

func variedShare(sample []record.Value, large []Large) spec.Share {
	_, others := commonest(sample, large)
	if others < fewRows {
		return 0
	}
	return spec.ShareOf(others, int64(len(sample)+len(large)))
}

// dense reports whether the lists that are not zero have one length, and fractions in nearly every place.
// Counts, one-hot lists and sparse weights do not.
func dense(sample []record.Value) bool {
	var elements, fractions int
	for _, list := range sample {
		if list.Type() != record.ListOf(record.Float) || list.Len() < minEmbedding || list.Len() != sample[0].Len() {
			return false
		}
		if allZero(list) {
			continue
		}
		elements += list.Len()
		for elem := range list.Elements() {
			if f := elem.Float(); f != math.Trunc(f) {
				fractions++
			}
		}
	}
	return elements > 0 && 10*fractions >= 9*elements
}

func spanOf(sample []record.Value) span {
	var s span
	for i, v := range sample {
		t, ok := timeOf(v)
		if !ok {
			return span{}
		}
		if i == 0 {
			s = span{Oldest: t, Newest: t}
		}
		s = span{Oldest: min(s.Oldest, t), Newest: max(s.Newest, t)}
	}
	return s
}

// partitionLayouts are the ways of writing a partition's time that record.Convert refuses, or takes for an epoch time.
var partitionLayouts = []string{"200601", "20060102", "2006010215", "200601021504", "20060102150405", "2006-01", "2006-01-02-15"}

// timeOf reads a value as a time, whatever type its column has.
func timeOf(v record.Value) (unix int64, ok bool) {
	if text, err := record.Convert(v, record.String, time.UTC); err == nil {
		for _, layout := range partitionLayouts {
			if t, err := time.Parse(layout, text.Text()); err == nil && inThisCentury(t) {
				return t.Unix(), true
			}
		}
	}
	t, err := record.Convert(v, record.Timestamp, time.UTC)
	// Any small number reads as a time in 1970, and an age or a rating is no clock.
	if err != nil || t.IsNull() || !inThisCentury(t.Time()) {
		return 0, false
	}
	return t.Time().Unix(), true
}

func inThisCentury(t time.Time) bool { return t.Year()/100 == 20 }
