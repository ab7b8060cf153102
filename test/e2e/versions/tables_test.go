package versions

import (
	"os"
	"path/filepath"
	"testing"

	"feeder/internal/localstack"
	"feeder/internal/spec"
	"feeder/test/e2e"
)

func TestNoKindReadsInsideAnIcebergTable(t *testing.T) {
	t.Parallel()
	table, err := filepath.Abs("../../testdata/iceberg/users")
	e2e.Must(t, err)
	for kind, c := range map[spec.Kind]struct {
		target   localstack.Service
		settings string
	}{
		spec.Features: {localstack.Redis, "key: id"},
		spec.Lists:    {localstack.Redis, "item: id\nscore: score"},
		spec.Rules:    {localstack.Redis, ""},
		spec.Tags:     {localstack.Elasticsearch, "key: id\ntags: dt"},
		spec.Vectors:  {localstack.Milvus, "key: id\nvector: {column: dt}"},
	} {
		p := e2e.AnotherProject(t, kind, c.target, "source: {file: '"+table+"/data/dt=*', marker: none}\n"+c.settings)
		e2e.Contains(t, p.Do(2, "run", "--dry-run").Error, "is an Iceberg table", "to_arrow()")
	}

	p := e2e.AnotherProject(t, spec.Features, localstack.Redis, e2e.FromFile)
	e2e.Must(t, os.Remove(filepath.Join(p.Dir, "feeder.yaml")))
	e2e.Contains(t, p.Feeder(2, "init", table+"/data"), "is an Iceberg table")
}
