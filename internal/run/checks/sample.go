package checks

import (
	"math"
	"strconv"

	"feeder/internal/record"
)

const (
	maxSampleRows  = 4096
	minSampleRows  = 64
	maxSampleBytes = 8 << 20
	// sampleBudget is about the most that a sample holds, however large its rows turn out to be.
	sampleBudget = 32 << 20

	// MaxProbes is how many probes a version keeps.
	MaxProbes = 256
)

// Sampler picks rows by their position and size, so every attempt and worker picks the same ones.
type Sampler struct {
	// A row is picked if the hash of its position is at most limit.
	limit uint64
	// share is each picked row's part of sampleBudget.
	share uint64
}

// NewSampler picks about 4,096 of an input's rows, and fewer where they are wide.
func NewSampler(rows, rowBytes int64) Sampler {
	want := min(max(maxSampleBytes/max(rowBytes, 1), minSampleRows), maxSampleRows)
	if want >= rows {
		return Sampler{limit: math.MaxUint64, share: sampleBudget / uint64(max(rows, 1))}
	}
	return Sampler{limit: math.MaxUint64 / uint64(rows) * uint64(want), share: sampleBudget / uint64(want)}
}

// Picks reports whether the row at position is in the sample.
func (s Sampler) Picks(position int64) bool { return scatter(position) <= s.limit }

// Takes reports whether a row is in the sample, and is to be read back. One of twice its share of the bytes has half the chance.
func (s Sampler) Takes(row record.Row) bool {
	if !s.Picks(row.Position) {
		return false
	}
	size := uint64(row.Size())
	return size <= s.share || scatter(row.Position) <= s.limit/size*s.share
}

func scatter(position int64) uint64 {
	// Fibonacci hashing spreads the picks evenly and follows no period in the data.
	return uint64(position) * 0x9E3779B97F4A7C15
}

// Sample is a row as the source gave it.
type Sample struct {
	Probe
	Position int64 `json:"position"`
	// Packed has null for each value that Large stands for.
	Packed []byte  `json:"packed"`
	Large  []Large `json:"large,omitempty"`
	// Unread says that the row is not read back from the target, as there is no room for all of the large rows.
	Unread bool `json:"unread,omitempty"`
}

// Sample records a row. Its digest is taken before packing, so reading back also tests that.
func (s Sampler) Sample(schema record.Schema, row record.Row) Sample {
	values, large := abridge(row, s.share)
	return Sample{
		Probe:    Probe{Key: row.Key, Digest: Digest(schema, row.Values)},
		Position: row.Position,
		Packed:   record.AppendPacked(nil, values),
		Large:    large,
	}
}

// Probe is a key and what reading it must give.
type Probe struct {
	Key    string `json:"key"`
	Digest string `json:"digest"`
}

// Digest is a row's hash in the form that a probe keeps.
func Digest(schema record.Schema, values []record.Value) string {
	return strconv.FormatUint(schema.Hash(values), 36)
}

// Keys returns the probes' keys in order.
func Keys(probes []Probe) []string {
	keys := make([]string, len(probes))
	for i, probe := range probes {
		keys[i] = probe.Key
	}
	return keys
}

// Thin returns the few probes that a version keeps.
func Thin(probes []Probe) []Probe { return Spread(probes, MaxProbes) }

// Spread returns up to count items, evenly spread over the given ones.
func Spread[T any](items []T, count int) []T {
	kept := make([]T, min(len(items), count))
	for i := range kept {
		kept[i] = items[i*len(items)/len(kept)]
	}
	return kept
}
