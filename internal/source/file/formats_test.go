package file

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"feeder/internal/blob"
	"feeder/internal/fault"
	"feeder/internal/spec"
)

const twoUsers = "id:string age:int64 / [\"1\" 31] / [\"2\" 45]"

// container returns a file that testdata/containers/write.py wrote.
func container(tb testing.TB, name string) string {
	tb.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", "containers", name))
	must(tb, err)
	return string(data)
}

func TestFirstBytesTellTheFormat(t *testing.T) {
	parquet, asCSV := container(t, "users.parquet"), spec.Source{Format: spec.CSV}
	play(t, []scenario{
		{name: "Hive", files: tree{"d/000000_0": parquet}, want: byID, expect: twoUsers},
		{name: "Athena", files: tree{"d/20260301_120000_00007_abcde_0f1e": parquet}, want: byID, expect: twoUsers},
		{name: "pandas", files: tree{"u.parquet.gzip": parquet}, want: byID, expect: twoUsers},
		{name: "misnamed", files: tree{"u.csv": parquet}, want: byID, expect: twoUsers},
		{name: "Avro", files: tree{"d/000000000000": container(t, "null.avro")}, want: byID, expect: twoUsers},
		{name: "each part's codec", files: tree{"d/0": gzipped("id,age\n1,31\n"), "d/1": zstded("id,age\n2,45\n"), "d/2": "id,age\n"}, src: asCSV, want: byID, expect: twoUsers},
		{name: "gzip named csv", files: tree{"u.csv": gzipped("id,age\n1,31\n2,45\n")}, want: byID, expect: twoUsers},
		{name: "ORCID", files: tree{"u.csv": "ORCID,id\nx,1\n"}, want: byID, expect: `id:string ORCID:string / ["1" "x"]`},
		{name: "PAR1", files: tree{"u.csv": "PAR1,id\nx,1\n"}, want: byID, expect: `id:string PAR1:string / ["1" "x"]`},

		{name: "other format set", files: tree{"u": parquet}, src: asCSV, want: byID, kind: fault.Config, expect: "u is Parquet, but `format:` says csv"},
		{name: "nameless text", files: tree{"u": gzipped("id\n1\n")}, want: byID, kind: fault.Config, expect: "set `format:` to csv, tsv or jsonl"},
		{name: "wrapped", files: tree{"u.parquet.gz": gzipped(parquet)}, want: byID, kind: fault.BadInput, expect: "is compressed with gzip as a whole"},
		{name: "tar", files: tree{"u.tgz": container(t, "users.tgz")}, src: asCSV, want: byID, kind: fault.BadInput, expect: "what it holds is a tar archive"},
		{name: "stray", files: tree{"d/000000_0": parquet, "d/notes.md": "hello"}, want: byID, kind: fault.BadInput, expect: "d/notes.md is not parquet as d/000000_0 is"},
		{name: "later Parquet", files: tree{"d/0": "id\n1\n", "d/1": parquet}, src: asCSV, want: byID, kind: fault.BadInput, expect: "d/1 is Parquet, but"},
		{name: "later ORC", files: tree{"d/0": "id\n1\n", "d/1": container(t, "users.orc")}, src: asCSV, want: byID, kind: fault.BadInput, expect: "d/1 is ORC"},
	})
}

func TestOtherContainersAreNamed(t *testing.T) {
	for name, expect := range map[string]string{
		"users.orc":     "is ORC, which is not supported; convert it to Parquet",
		"users.feather": "is Arrow IPC (Feather)",
		"users.bz2":     "is compressed with bzip2",
		"users.xz":      "is compressed with xz",
		"users.deflate": "is compressed with deflate",
		"users.zip":     "is a zip archive and no .xlsx workbook; unpack it",
	} {
		for _, as := range []string{name, "000000_0", "u.csv"} {
			_, err := load(t, sourceOf(t, tree{as: container(t, name)}, spec.Source{}, spec.Covers{}), byID)
			checkFault(t, err, fault.BadInput, as+" "+expect)
		}
	}
}

type openCounter struct {
	blob.Store
	opens atomic.Int64
}

func (c *openCounter) Open(ctx context.Context, path string) (blob.File, error) {
	c.opens.Add(1)
	return c.Store.Open(ctx, path)
}

func TestTellingTheFormatOpensOnePart(t *testing.T) {
	const parts = 20
	files := tree{}
	for i := range parts {
		files[fmt.Sprintf("d/%06d_0", i)] = container(t, "users.parquet")
	}
	s := sourceOf(t, files, spec.Source{}, spec.Covers{})
	counter := &openCounter{Store: s.Files.Store}
	s.Files.Store = counter
	_, err := planOf(t, s, byID)
	must(t, err)
	if got := counter.opens.Load(); got != parts+1 {
		t.Errorf("planning %d parts opened %d files", parts, got)
	}
}

func TestObjectsAreRecognisedAsFilesAre(t *testing.T) {
	b := newBucket(t, tree{
		"hive/000000_0": container(t, "users.parquet"), "hive/_SUCCESS": "",
		"export/u-000000000000": container(t, "snappy.avro"), "export/u-000000000001": "",
		"book": container(t, "pandas.xlsx"),
	})
	for _, src := range []spec.Source{{File: "hive"}, {File: "export/u-*"}, {File: "book", Sheet: "Users"}} {
		if got, err := load(t, b.source(t, src), byID); err != nil || got.String() != twoUsers {
			t.Errorf("%s: got %v, %v", src.File, got, err)
		}
	}
}
