package parquet

import (
	"flag"
	"os"
	"path/filepath"
	"testing"

	"feeder/internal/fault"
	"feeder/internal/source"
)

// FuzzParquet holds any bytes to the contract: as many records as were planned, each of the plan's types, or a fault.
func FuzzParquet(f *testing.F) {
	// A few bytes can rightly hold any number of rows.
	const maxSeedBytes, maxRows = 5000, 2000
	// By default the fuzzer spends a minute on shortening each input that reaches new code. A Parquet file is full of offsets, so that fails.
	must(f, flag.Set("test.fuzzminimizetime", "1x"))
	paths, err := filepath.Glob(filepath.Join("testdata", "*.parquet"))
	must(f, err)
	for _, path := range paths {
		data, err := os.ReadFile(path)
		must(f, err)
		if len(data) <= maxSeedBytes {
			f.Add(data, false)
			f.Add(data, true)
		}
	}
	f.Fuzz(func(t *testing.T, data []byte, spill bool) {
		if spill {
			spillOver(t, 16)
		}
		if err := visit(t, data, maxRows, func(*source.Batch) {}); err != nil && fault.KindOf(err) == "" {
			t.Errorf("an error that would be retried: %v", err)
		}
	})
}
