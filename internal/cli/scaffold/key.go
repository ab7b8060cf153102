package scaffold

import (
	"regexp"
	"slices"

	"feeder/internal/record"
)

const (
	maxSampleCells = 500_000
	maxKeyColumns  = 3
	// A column is still the key if a few of its rows are empty or repeated. A run's checks report those.
	minDistinct = 0.99
)

var idLike = regexp.MustCompile(`(?i:(^|[_ .-])(id|key|uuid|sku))$|[a-z0-9](Id|ID)$`)

// guessKey returns the fewest columns that tell the rows apart. It tries those named like
// ids, or else the others: each alone, and then the leading ones together.
func guessKey(schema record.Schema, rows [][]record.Value) (key []string, unique bool) {
	var ids, others []int
	for i, column := range schema {
		switch {
		case column.Type.IsList() || column.Type == record.Bool:
		case idLike.MatchString(column.Name):
			ids = append(ids, i)
		case column.Type != record.Float:
			others = append(others, i)
		}
	}
	// One id column is the key even if it repeats: pairing it with a feature would hide the duplicates.
	usable := ids
	if len(ids) == 0 {
		usable = others
	}
	var tries [][]int
	for _, i := range usable {
		tries = append(tries, []int{i})
	}
	for n := 2; n <= min(len(usable), maxKeyColumns); n++ {
		tries = append(tries, usable[:n])
	}
	if len(tries) == 0 {
		return nil, false
	}
	best := tries[0]
	if i := slices.IndexFunc(tries, func(try []int) bool { return float64(distinct(rows, try)) >= minDistinct*float64(len(rows)) }); i >= 0 {
		best = tries[i]
	}
	for _, i := range best {
		key = append(key, schema[i].Name)
	}
	return key, distinct(rows, best) == len(rows)
}

func distinct(rows [][]record.Value, columns []int) int {
	seen := map[[maxKeyColumns]record.Value]bool{}
	for _, row := range rows {
		var key [maxKeyColumns]record.Value
		for n, i := range columns {
			key[n] = row[i]
		}
		if !slices.ContainsFunc(key[:len(columns)], record.Value.IsNull) {
			seen[key] = true
		}
	}
	return len(seen)
}
