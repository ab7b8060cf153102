package database

import (
	"strings"
	"testing"

	"feeder/internal/fault"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/record"
	"feeder/internal/source"
	"feeder/internal/spec"
)

// typeCase reads a value from a column. What it wants is a type and a value, or ! and part of a reject's reason.
type typeCase struct{ column, value, declared, want string }

func (s server) checkTypes(cases []typeCase) {
	s.Helper()
	for _, c := range cases {
		s.exec("DROP TABLE IF EXISTS t; CREATE TABLE t (id int, v " + c.column + "); INSERT INTO t VALUES (1, " + c.value + ")")
		want := byID
		if c.declared != "" {
			var declared record.Type
			s.check(declared.UnmarshalText([]byte(c.declared)))
			want.Declared = map[string]record.Type{"v": declared}
		}
		f := s.feed(table, "")
		r := s.scan(f, source.Query{Want: want})
		if len(r.rejects) > 0 {
			if reason := r.rejects[0].Reason; c.want[0] != '!' || !strings.Contains(reason, c.want[1:]) {
				s.Errorf("%v: rejected: %s", c, reason)
			}
		} else if v := r.rows[0][1]; r.schema[1].Type.String()+" "+v.String() != c.want || !v.IsNull() && v.Type() != r.schema[1].Type {
			s.Errorf("%v: got %s %s", c, r.schema[1].Type, v)
		}
	}
}

func TestTypesOfBothServers(t *testing.T) {
	const tags = "list<string>"
	onBoth(t, func(s server) {
		s.checkTypes([]typeCase{
			{"bigint", "-9223372036854775807", "", "int64 -9223372036854775807"},
			{"int", "NULL", "", "int64 null"},
			{"decimal(20, 0)", "9007199254740993", "", "int64 9007199254740993"},
			{"decimal(20, 0)", "99999999999999999999", "", "!does not fit"},
			{"decimal(6, 2)", "-1.25", "", "float -1.25"},
			{"decimal(22, 2)", "9007199254740993", "int64", "int64 9007199254740993"},
			{"decimal(22, 2)", "9007199254740993", "", "!lose digits as a float; declare it int64"},
			{s.pick("real", "float"), "1.2345678", "", "float 1.2345678"},
			{"double precision", "0.30000000000000004", "", "float 0.30000000000000004"},
			{"boolean", "true", "bool", "bool true"},
			{"text", "''", "", `string ""`},
			{"varchar(9)", "'né😀'", "", `string "né😀"`},
			{"char(5)", "' a'", "", `string " a"`},
			{"varchar(5)", "'a '", "", `string "a "`},
			{"char(8)", "'a|b'", tags, tags + ` ["a","b"]`},
			{"decimal(6, 2)", "12.5", "string", `string "12.50"`},
			{"time", "'07:08:09'", "", `string "07:08:09"`},
			{s.pick("bytea", "blob"), "'né'", "string", `string "né"`},
			{"text", "'n/a'", "int64", "!is not an integer"},
			{"date", "'2026-03-01'", "", `timestamp "2026-03-01T00:00:00Z"`},
			{"json", `'{"a": 1}'`, "", `string "{\"a\": 1}"`},
			{"text", "'a|b'", tags, tags + ` ["a","b"]`},
			{"text", `'["a|b", 7]'`, tags, tags + ` ["a|b","7"]`},
			{"text", "'a'", tags, tags + ` ["a"]`},
			{"int", "7", tags, tags + ` ["7"]`},
			{"int", "NULL", tags, tags + " null"},
			{"json", `'["a", 9007199254740993, null]'`, tags, tags + ` ["a","9007199254740993",null]`},
			{"json", `'"a"'`, tags, tags + ` ["a"]`},
			{"json", "'7'", tags, tags + ` ["7"]`},
			{"json", "'null'", tags, tags + " null"},
			{"json", `'{"a": 1}'`, tags, "!is not a list"},
		})
	})
}

func TestPostgresTypes(t *testing.T) {
	s := on(t, stacktest.Postgres)
	s.exec("CREATE TYPE mood AS ENUM ('sad', 'ok'); CREATE DOMAIN year AS int; CREATE DOMAIN code AS char(3)")
	s.checkTypes([]typeCase{
		{"boolean", "false", "", "bool false"},
		{"numeric", "1.5", "", "float 1.5"},
		{"numeric(5, -2)", "1200", "", "int64 1200"},
		{"code", "'DE'", "", `string "DE"`},
		{"code[]", "'{DE,USA}'", "", `list<string> ["DE","USA"]`},
		{"char(3)[]", "'{DE,NULL}'", "", `list<string> ["DE",null]`},
		{"bit(4)", "B'0101'", "", `string "0101"`},
		{"inet", "'10.0.0.1'", "", `string "10.0.0.1"`},
		{"mood", "'ok'", "", `string "ok"`},
		{"year", "1999", "", "int64 1999"},
		{"jsonb", "'[1, 2]'", "list<int64>", "list<int64> [1,2]"},
		{"text[]", `ARRAY['a,b', 'c"d', NULL, 'NULL', 'x|y']`, "", `list<string> ["a,b","c\"d",null,"NULL","x|y"]`},
		{"text[]", "'{}'", "", "list<string> []"},
		{"mood[]", "'{ok,sad}'", "", `list<string> ["ok","sad"]`},
		{"year[]", "'[3:4]={1,2}'", "", "list<int64> [1,2]"},
		{"int[]", "'{1,2}'", "list<string>", `list<string> ["1","2"]`},
		{"timestamptz[]", "'{2026-01-01}'", "", `list<timestamp> ["2026-01-01T00:00:00Z"]`},
		{"int[]", "'{{1},{2}}'", "", "!2 dimensions"},
		{"int[]", "'{1}'", "int64", "!is an array"},
	})
}

func TestMySQLTypes(t *testing.T) {
	on(t, stacktest.MySQL).checkTypes([]typeCase{
		{"tinyint(1)", "2", "", "int64 2"},
		{"tinyint(1)", "2", "bool", "!not true or false"},
		{"bit(1)", "1", "bool", "bool true"},
		{"bit(1)", "0", "bool", "bool false"},
		{"bit(16)", "258", "", "int64 258"},
		{"year", "1999", "", "int64 1999"},
		{"time(3)", "'-838:59:58.5'", "", `string "-838:59:58.500"`},
		{"binary(6)", "'ab'", "", `string "ab"`},
		{"vector(3)", "STRING_TO_VECTOR('[0.1,-2,3e-20]')", "", "list<float> [0.1,-2,3e-20]"},
		{"vector(3)", "NULL", "", "list<float> null"},
		{"int unsigned", "4294967295", "", "int64 4294967295"},
		{"bigint unsigned", "18446744073709551615", "", "!does not fit"},
		{"bigint unsigned", "18446744073709551615", "string", `string "18446744073709551615"`},
		{"enum('sad', 'ok')", "'ok'", "list<string>", `list<string> ["ok"]`},
		{"set('a', 'b', 'c')", "'a,c'", "", `list<string> ["a","c"]`},
		{"varchar(9) CHARACTER SET latin1", "'é'", "", `string "é"`},
		{"datetime", "'0000-00-00'", "", "timestamp null"},
	})
}

func TestTheStepOfEachRefusalWorks(t *testing.T) {
	onBoth(t, func(s server) {
		cases := []struct{ value, step, want string }{
			{"ST_GeomFromText('POINT(1 2)')", "ST_AsText(`v`)", "POINT(1 2)"},
			{"UNHEX('ff00')", "HEX(`v`)", "FF00"},
			{"UUID_TO_BIN('6ccd780c-baba-11ee-9564-5b8c656024db', 1)", "BIN_TO_UUID(`v`, 1)", "6ccd780c-baba-11ee-9564-5b8c656024db"},
			// With its fields swapped, this one has the version and the variant of a standard UUID.
			{"UUID_TO_BIN('6ccd480c-baba-11ee-9564-5b8c656024db', 1)", "BIN_TO_UUID(`v`, 1)", "6ccd480c-baba-11ee-9564-5b8c656024db"},
		}
		if s.service == stacktest.Postgres {
			cases = []struct{ value, step, want string }{
				{"12.5::money", `"v"::numeric`, "12.5"},
				{"interval '90 minutes'", `extract(epoch FROM "v")`, "5400"},
				{"decode(md5('a'), 'hex')", `encode("v", 'hex')`, "0cc175b9c0f1b6a831c399e269772661"},
				{"int4range(1, 3)", `"v"::text`, "[1,3)"},
				{"point(1, 2)", `"v"::text`, "(1,2)"},
				{"'<a/>'::xml", `"v"::text`, "<a/>"},
				{"'a b'::tsvector", `"v"::text`, "'a' 'b'"},
			}
		}
		want := source.Want{Key: []string{"v"}}
		for _, c := range cases {
			s.exec("DROP TABLE IF EXISTS t; CREATE TABLE t AS SELECT " + c.value + " AS v")
			wantFault(s, s.failure(s.feed(table, ""), want), fault.Config, `"v"`, c.step)
			converted := s.feed(spec.Database{Query: "SELECT " + c.step + " AS v FROM t"}, "")
			equal(s, s.scan(converted, source.Query{Want: want}).column(0), c.want)
		}
	})
}

func TestWantShapesTheSchema(t *testing.T) {
	onBoth(t, func(s server) {
		s.exec("CREATE TABLE t (n int, name text, id int, x double precision, photo " + s.pick("bytea", "blob") + ");" +
			"INSERT INTO t VALUES (1, '5', 7, 2, NULL), (2, '6', 8, 2.5, NULL)")
		f := s.feed(table, "n")
		r := s.scan(f, s.everything(f, source.Want{
			Key: []string{"id"}, Select: []string{"x", "id", "name"},
			Held: map[string]record.Type{"x": record.Int64, "name": record.Int64},
		}))
		equal(s, r.schema, record.Schema{{Name: "id", Type: record.String}, {Name: "x", Type: record.Int64}, {Name: "name", Type: record.String}})
		equal(s, r.column(1), "2")
		equal(s, r.rejects, []source.Reject{{
			Position: 2, Key: []string{"8"}, Column: "x", Reason: "x 2.5 is not an integer", Record: `{"id":"8","x":"2.5","name":"6","n":"2"}`,
			Values: []record.Value{record.StringValue("8"), {}, record.StringValue("6")}, Unread: []string{"x"},
		}})

		wantFault(s, s.failure(f, byID), fault.Config, `"photo"`, s.pick("bytea", "blob"))
		for _, want := range []source.Want{
			{Key: []string{"nope"}},
			{Key: byID.Key, Select: []string{"nope"}},
			{Key: byID.Key, Declared: map[string]record.Type{"nope": record.Bool}},
		} {
			wantFault(s, s.failure(f, want), fault.Config, `"nope"`, "n, name, id, x, photo")
		}
		wantFault(s, s.failure(s.feed(table, "name"), byID), fault.Config, `"name"`, "CAST")
		wantFault(s, s.failure(f, source.Want{Key: byID.Key, Select: []string{"n"}, Declared: map[string]record.Type{"n": record.Timestamp}}),
			fault.Config, "undeclared")
	})
}
