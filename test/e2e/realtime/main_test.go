// Package realtime tests features that events update between loads.
package realtime

import (
	"os"
	"testing"

	"feeder/test/program"
)

func TestMain(m *testing.M) { os.Exit(program.Main(m)) }
