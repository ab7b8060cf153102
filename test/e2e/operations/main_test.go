// Package operations tests commands, workers, schedules, alerts, telemetry, the console and the manual's examples.
package operations

import (
	"os"
	"testing"

	"feeder/test/program"
)

func TestMain(m *testing.M) { os.Exit(program.Main(m)) }
