// Package tags tests pipelines that keep an index in step with files, an API or a database.
package tags

import (
	"os"
	"testing"

	"feeder/test/program"
)

func TestMain(m *testing.M) { os.Exit(program.Main(m)) }
