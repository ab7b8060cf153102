package database

import (
	"slices"
	"testing"

	"feeder/internal/fault"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/source"
)

func TestPgvector(t *testing.T) {
	t.Parallel()
	url, db := stacktest.Pgvector(t)
	s := server{t, stacktest.Postgres, url, db}
	s.exec("CREATE SCHEMA ext; CREATE EXTENSION vector SCHEMA ext; CREATE DOMAIN embedding AS ext.vector(2)")
	s.checkTypes([]typeCase{
		{"ext.vector(3)", "'[0.1,-2,3.4028235e38]'", "", "list<float> [0.1,-2,3.4028235e+38]"},
		{"ext.vector", "NULL", "", "list<float> null"},
		{"embedding", "'[1,0]'", "list<float>", "list<float> [1,0]"},
		{"ext.halfvec(2)", "'[0.1,65504]'", "", "list<float> [0.099975586,65504]"},
		{"ext.sparsevec(4)", "'{1:0.5,3:-2}/4'", "", "list<float> [0.5,0,-2,0]"},
		{"ext.sparsevec", "'{}/2'", "", "list<float> [0,0]"},
		{"ext.sparsevec", "'{1:1}/1000000000'", "", "!has 1000000000 dimensions"},
	})

	s.exec("DROP TABLE t; CREATE TABLE t AS SELECT n AS id, '{7:1}/30000'::ext.sparsevec AS v FROM generate_series(1, 100) n")
	for _, snapshot := range []bool{false, true} {
		r := s.scan(s.feed(table, ""), source.Query{Want: byID, Snapshot: snapshot})
		if len(r.rows) != 100 || slices.Max(r.pages) > pageBytes/(4*30000)+1 {
			t.Errorf("sparse vectors came in pages of %v", r.pages)
		}
	}

	s.exec("DROP TABLE t; CREATE TABLE t (id int, v ext.vector[])")
	wantFault(s, s.failure(s.feed(table, ""), byID), fault.Config, `"v"`, "vector[]")
}

func TestMySQLVectorsArePagedWhereTheirKeysTie(t *testing.T) {
	s := on(t, stacktest.MySQL)
	s.exec("CREATE TABLE t (id int, v vector(2));" +
		"INSERT INTO t VALUES (1, STRING_TO_VECTOR('[1,2]')), (1, STRING_TO_VECTOR('[3,4]')), (1, STRING_TO_VECTOR('[5,6]'))")
	paged := table
	paged.PageSize = 2
	var got []string
	for _, values := range s.finish(s.feed(paged, ""), source.Query{Want: byID}, new(result)).rows {
		got = append(got, values[1].String())
	}
	slices.Sort(got)
	equal(s, got, []string{"[1,2]", "[3,4]", "[5,6]"})
}
