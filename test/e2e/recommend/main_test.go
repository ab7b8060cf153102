// Package recommend tests serving, on a shop that has every kind of pipeline.
package recommend

import (
	"os"
	"testing"

	"feeder/test/program"
)

func TestMain(m *testing.M) { os.Exit(program.Main(m)) }
