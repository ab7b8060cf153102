package lists

import (
	"cmp"
	"math"
	"strconv"
	"strings"

	"feeder/internal/record"
	"feeder/internal/run/topn"
)

// Problem says why a value cannot be a score, and is empty if it can.
func Problem(score record.Value) string {
	switch {
	case score.IsNull() || score.IsNaN():
		return "is empty"
	case math.IsInf(score.Float(), 0):
		return "is infinite"
	}
	return ""
}

// Score returns a value as it is ranked. A float32 keeps the digits that it prints with.
func Score(v record.Value) float64 {
	f := v.Float()
	if f != math.Trunc(f) && v == record.Float32Value(float32(f)) {
		f, _ = strconv.ParseFloat(v.String(), 64)
	}
	return f
}

// Ranker turns scored items into stored lists. It holds one list at a time.
type Ranker struct {
	// KeyParts is the number of columns in an item's key: those of its group, and its own.
	KeyParts int
	Top      int
	// Emit is given each finished list, with its name as the key.
	Emit func(record.Row) error

	// Lists counts those emitted, and Filtered the items that fell beyond Top.
	Lists, Filtered int64

	name    string
	offered int64
	best    *topn.Best[Entry]
}

// Add takes an item. Keys must be distinct and come in the order of their bytes, which keeps each group together.
func (r *Ranker) Add(key string, score float64) error {
	name, parts := All, record.SplitKey(key, r.KeyParts)
	if group := parts[:len(parts)-1]; len(group) > 0 {
		name = record.JoinKey(group)
	}
	if name != r.name {
		if err := r.Flush(); err != nil {
			return err
		}
		r.name, r.best = name, topn.New(r.Top, compare)
	}
	r.offered++
	r.best.Add(Entry{ID: parts[len(parts)-1], Score: score})
	return nil
}

func compare(a, b Entry) int {
	return cmp.Or(cmp.Compare(b.Score, a.Score), strings.Compare(a.ID, b.ID))
}

// Flush emits the list in hand. Call it after the last Add.
func (r *Ranker) Flush() error {
	if r.offered == 0 {
		return nil
	}
	kept := r.best.Sorted()
	ids, scores := make([]record.Value, len(kept)), make([]record.Value, len(kept))
	for i, entry := range kept {
		ids[i], scores[i] = record.StringValue(entry.ID), record.FloatValue(entry.Score)
	}
	r.Lists++
	r.Filtered, r.offered = r.Filtered+r.offered-int64(len(kept)), 0
	values := []record.Value{record.ListValue(record.String, ids), record.ListValue(record.Float, scores)}
	return r.Emit(record.Row{Position: r.Lists, Key: r.name, Values: values})
}
