package growth

import (
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/tidwall/gjson"
)

// A table makes each row when it is asked, the same every time. A value is an int, a string or a []float32.
type table struct {
	columns []string
	rows    int
	row     func(i int) []any
}

func (t table) slice(from, to int) table {
	return table{t.columns, to - from, func(i int) []any { return t.row(from + i) }}
}

func (t table) record(i int) map[string]any {
	record := map[string]any{}
	for c, value := range t.row(i) {
		record[t.columns[c]] = value
	}
	return record
}

// noise is text that compresses only by half.
func noise(seed, size int) string {
	raw := make([]byte, size/2)
	var key [32]byte
	copy(key[:], strconv.Itoa(seed))
	_, _ = rand.NewChaCha8(key).Read(raw) // it cannot fail
	return "x" + hex.EncodeToString(raw)
}

// users has a key, a text of so many bytes, and so many numbers.
func users(rows, numbers, textBytes int) table {
	columns := []string{"id", "bio"}
	for c := range numbers {
		columns = append(columns, fmt.Sprint("n", c))
	}
	return table{columns, rows, func(i int) []any {
		row := append(make([]any, 0, len(columns)), i, noise(i, textBytes))
		for c := range numbers {
			row = append(row, (i*7919+c*104729)%100_003)
		}
		return row
	}}
}

func embeddings(rows, dimension int) table {
	return table{[]string{"id", "embedding"}, rows, func(i int) []any {
		random := rand.New(rand.NewPCG(uint64(i), 1))
		vector := make([]float32, dimension)
		for d := range vector {
			// These have few digits, and are exact in every format.
			vector[d] = float32(random.IntN(129)-64) / 64
		}
		return []any{i, vector}
	}}
}

// scores deals its rows to the groups in turn. A later row has a higher score.
func scores(rows, groups, idBytes int) table {
	return table{[]string{"id", "genre", "item", "plays"}, rows, func(i int) []any {
		return []any{i, fmt.Sprint("g", i%groups), noise(i, idBytes), i}
	}}
}

// rules has one rule for each item from first on. The actions take turns.
func rules(rows, first int, actions ...string) table {
	return table{[]string{"id", "updated_at", "action", "item", "boost", "position"}, rows, func(i int) []any {
		return []any{fmt.Sprint("r", first+i), "2024-01-01T00:00:00Z", actions[i%len(actions)], strconv.Itoa(first + i), 1, 100 + i}
	}}
}

// clicks spreads events over the hour from start, and deals them to the users in turn. Each adds 1 to every column.
func clicks(events, people, sums int, start time.Time) table {
	columns := append([]string{"event", "at", "id"}, users(0, sums, 0).columns[2:]...)
	return table{columns, events, func(i int) []any {
		at := start.Add(time.Duration(i) * (time.Hour / time.Duration(events)))
		row := []any{fmt.Sprint("e", i), at.Format(time.RFC3339Nano), i % people}
		for range sums {
			row = append(row, 1)
		}
		return row
	}}
}

// spread returns the first and the last of n places, and some between them.
func spread(n int) []int {
	const steps = 8
	var places []int
	for step := range steps + 1 {
		places = append(places, step*(n-1)/steps)
	}
	return places
}

// expect compares the columns of some rows with what is online. The table's first column is its key.
func (s *site) expect(pipeline string, t table, columns ...string) {
	s.t.Helper()
	places := spread(t.rows)
	var keys []string
	for _, i := range places {
		keys = append(keys, fmt.Sprint(t.row(i)[0]))
	}
	for k, value := range s.get(pipeline, keys...) {
		s.expectRow(value, t, places[k], columns)
	}
}

func (s *site) expectRow(got gjson.Result, t table, i int, columns []string) {
	s.t.Helper()
	values, record := got.Map(), t.record(i)
	for _, column := range columns {
		if want := string(s.encode(record[column])); values[column].Raw != want {
			s.t.Fatalf("row %d has %s = %.200s, not %.200s", i, column, values[column].Raw, want)
		}
	}
}
