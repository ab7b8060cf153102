// Package rules tests pipelines of editorial rules, from snapshots and from a topic.
package rules

import (
	"os"
	"testing"

	"feeder/test/program"
)

func TestMain(m *testing.M) { os.Exit(program.Main(m)) }
