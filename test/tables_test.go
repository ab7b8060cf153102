package test

import (
	"os"
	"path/filepath"
	"testing"

	"feeder/internal/localstack"
	"feeder/internal/spec"
)

func TestNoKindReadsInsideAnIcebergTable(t *testing.T) {
	t.Parallel()
	table, err := filepath.Abs("testdata/iceberg/users")
	must(t, err)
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
		p := anotherProject(t, kind, c.target, "source: {file: '"+table+"/data/dt=*', marker: none}\n"+c.settings)
		contains(t, p.do(2, "run", "--dry-run").Error, "is an Iceberg table", "to_arrow()")
	}

	p := anotherProject(t, spec.Features, localstack.Redis, fromFile)
	must(t, os.Remove(filepath.Join(p.dir, "feeder.yaml")))
	contains(t, p.feeder(2, "init", table+"/data"), "is an Iceberg table")
}
