// Package versions tests how features and lists are read, checked, published and rolled back, and what happens when a store loses its state.
package versions

import (
	"os"
	"testing"

	"feeder/test/program"
)

func TestMain(m *testing.M) { os.Exit(program.Main(m)) }
