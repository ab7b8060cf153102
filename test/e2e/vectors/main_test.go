// Package vectors tests pipelines that publish embeddings to Milvus.
package vectors

import (
	"os"
	"testing"

	"feeder/test/program"
)

func TestMain(m *testing.M) { os.Exit(program.Main(m)) }
