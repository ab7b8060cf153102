package debezium

import (
	"fmt"
	"strings"

	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
)

// A column holds one value.
type column struct {
	sqlType, literal string
	// as is the type that the pipeline has for it: none if empty, and "key" for a part of the key.
	// want is the value as JSON, or ! and a part of the refusal. Times without a zone are read in Chicago.
	as, want string
	// only names the connectors that keep the whole value, if not all do.
	only string
}

type database struct {
	service  localstack.Service
	settings string
	prelude  string
	columns  []column
	// large has columns whose values are stored apart from their row, so that an update of another leaves them out.
	large []column
}

// leftOutAsNull is the refusal of an array for which Debezium has no placeholder.
const leftOutAsNull = "!is null, which"

var shared = []column{
	{"smallint", "-32768", "", "-32768", ""},
	{"integer", "2147483647", "key", `"2147483647"`, ""},
	{"bigint", "-9223372036854775807", "int64", "-9223372036854775807", ""},
	{"double precision", "0.30000000000000004", "", "0.30000000000000004", ""},
	{"decimal(10,2)", "12.50", "", "12.5", "defaults connect"},
	{"decimal(10,2)", "1000", "float", "1000", ""},
	{"decimal(10,2)", "-0.05", "float", "-0.05", ""},
	{"decimal(10,2)", "0", "float", "0", ""},
	{"decimal(10,2)", "7", "key", `"7"`, "defaults connect"},
	{"decimal(10,2)", "12.50", "key", `"12.5"`, "defaults connect"},
	{"decimal(20,0)", "9007199254740993", "int64", "9007199254740993", ""},
	{"decimal(38,0)", "99999999999999999999999999999999999999", "key", `"99999999999999999999999999999999999999"`, ""},
	{"decimal(30,2)", "12345678901234567890123", "key", `"12345678901234567890123"`, "defaults connect"},
	{"decimal(30,10)", "-1234567890123456789.0123456789", "string", `"-1234567890123456789.0123456789"`, ""},
	{"varchar(9)", "'né😀'", "", `"né😀"`, ""},
	{"text", "'BOI='", "", `"BOI="`, ""},
	{"date", "'1990-03-01'", "timestamp", `"1990-03-01T06:00:00Z"`, ""},
	{"date", "'1969-07-01'", "", `"1969-07-01"`, ""},
	{"date", "'9999-12-31'", "key", `"9999-12-31"`, ""},
	{"time(3)", "'13:04:05.678'", "", `"13:04:05.678"`, ""},
	{"time(6)", "'00:00:00.000001'", "", `"00:00:00.000001"`, "defaults strings"},
	{"json", "'[1]'", "", `"[1]"`, ""},
	{"json", `'["a","b"]'`, "list<string>", `["a","b"]`, ""},
}

var postgres = database{
	service: stacktest.Postgres,
	settings: `connector.class=io.debezium.connector.postgresql.PostgresConnector
plugin.name=pgoutput
database.dbname=shop`,
	prelude: "CREATE EXTENSION hstore; CREATE EXTENSION citext; CREATE EXTENSION ltree; CREATE TYPE mood AS ENUM ('sad', 'ok'); CREATE DOMAIN price AS numeric(8,3);",
	columns: append([]column{
		{"boolean", "true", "", "true", ""},
		{"real", "1.2345678", "", "1.2345678", ""},
		{"double precision", "'-Infinity'", "float", `"-Infinity"`, ""},
		{"numeric", "7", "key", `"7"`, ""},
		{"numeric", "-3.14159", "float", "-3.14159", ""},
		{"numeric(5,-2)", "1200", "int64", "1200", ""},
		{"price", "1.125", "float", "1.125", ""},
		{"money", "12.34", "float", "12.34", ""},
		{"oid", "4000000000", "", "4000000000", ""},
		{"char(8)", "'AB12'", "key", `"AB12"`, "connect"},
		{"char(8)", "'AB12'", "key", "!column.propagate.source.type", "defaults strings"},
		{"char(8)", "'gold'", "string", `"gold"`, "connect"},
		{"char(8)", "'gold'", "string", "!column.propagate.source.type", "defaults strings"},
		{"char(4)[]", "'{ab,abcd}'", "", `["ab","abcd"]`, "connect"},
		{"char(4)[]", "'{ab,abcd}'", "", "!column.propagate.source.type", "defaults strings"},
		{"text", "'as typed '", "", `"as typed "`, ""},
		{"bigint", "-9223372036854775807", "key", `"-9223372036854775807"`, ""},
		{"varchar(8)", "'AB '", "key", `"AB "`, "connect"},
		{"citext", "'Ab'", "", `"Ab"`, ""},
		{"ltree", "'a.b'", "", `"a.b"`, ""},
		{"mood", "'ok'", "", `"ok"`, ""},
		{"uuid", "'123e4567-e89b-12d3-a456-426614174000'", "key", `"123e4567-e89b-12d3-a456-426614174000"`, ""},
		{"bytea", "'u1'", "key", `"u1"`, ""},
		{"bytea", `'\xff00'`, "", `"/wA="`, ""},
		{"bytea", `'\xff00'`, "key", "!binary.handling.mode", ""},
		{"bytea", "'u1'", "string", `"u1"`, ""},
		{"bit(1)", "B'1'", "", "true", ""},
		{"bit(10)", "B'0100000010'", "", "258", ""},
		{"jsonb", `'{"a":1}'`, "", `"{\"a\": 1}"`, ""},
		{"xml", "'<a/>'", "", `"<a/>"`, ""},
		{"hstore", "'a=>1'", "", `"{\"a\":\"1\"}"`, ""},
		{"inet", "'192.0.2.1'", "", `"192.0.2.1"`, ""},
		{"cidr", "'192.0.2.0/24'", "", `"192.0.2.0/24"`, ""},
		{"macaddr", "'08:00:2b:01:02:03'", "", `"08:00:2b:01:02:03"`, ""},
		{"int4range", "'[1,5)'", "", `"[1,5)"`, ""},
		{"point", "'(1.5,2.5)'", "", `"{\"x\":1.5,\"y\":2.5,\"wkb\":\"AQEAAAAAAAAAAAD4PwAAAAAAAARA\",\"srid\":null}"`, ""},
		{"date", "'0001-01-01'", "", `"0001-01-01"`, "defaults strings"},
		{"date", "'infinity'", "timestamp", `"9999-12-31T23:59:59.999999Z"`, ""},
		{"date", "'-infinity'", "timestamp", "null", ""},
		{"timetz", "'13:04:05+02'", "", `"11:04:05Z"`, ""},
		{"timestamp(3)", "'1972-06-01 10:00:00.5'", "timestamp", `"1972-06-01T15:00:00.5Z"`, ""},
		{"timestamp", "'1969-12-31 12:00:00.000001'", "key", `"1969-12-31T18:00:00.000001Z"`, "defaults strings"},
		{"timestamp(3)", "'9999-12-31 12:00:00'", "timestamp", `"9999-12-31T18:00:00Z"`, ""},
		{"timestamp", "'infinity'", "timestamp", `"9999-12-31T23:59:59.999999Z"`, ""},
		{"timestamp", "'-infinity'", "timestamp", "null", ""},
		{"timestamp(3)", "'infinity'", "timestamp", `"9999-12-31T23:59:59.999999Z"`, ""},
		{"timestamptz", "'2026-03-01 10:00:00.25+02'", "key", `"2026-03-01T08:00:00.25Z"`, ""},
		{"timestamptz", "'infinity'", "timestamp", `"9999-12-31T23:59:59.999999Z"`, ""},
		{"timestamptz", "'-infinity'", "timestamp", "null", ""},
		{"interval", "'1 day 90.5 seconds'", "", "86490.5", ""},
		{"interval", "'-1 hour'", "int64", "-3600", ""},
		{"integer[]", "'{1,NULL,3}'", "", "[1,null,3]", ""},
		{"text[]", `'{a,"b|c"}'`, "", `["a","b|c"]`, ""},
		{"boolean[]", "'{t,f}'", "", "[true,false]", ""},
		{"real[]", "'{0.1,2}'", "list<float>", "[0.1,2]", ""},
		{"numeric(6,2)[]", "'{12.5,NULL,-1}'", "list<float>", "[12.5,null,-1]", ""},
		{"numeric[]", "'{1.5,2}'", "list<float>", "[1.5,2]", ""},
		{"date[]", "'{1972-06-01}'", "list<timestamp>", `["1972-06-01T05:00:00Z"]`, ""},
		{"time[]", "'{10:00:00}'", "", `["10:00:00"]`, ""},
		{"timestamp[]", "'{1972-06-01 10:00:00}'", "list<timestamp>", `["1972-06-01T15:00:00Z"]`, ""},
		{"timestamptz[]", "'{1972-06-01 10:00:00Z}'", "list<timestamp>", `["1972-06-01T10:00:00Z"]`, ""},
		{"uuid[]", "'{123e4567-e89b-12d3-a456-426614174000}'", "", `["123e4567-e89b-12d3-a456-426614174000"]`, ""},
	}, shared...),
	large: []column{
		{sqlType: "text", literal: "repeat('a', 3000)"},
		{sqlType: "bytea", literal: "repeat('a', 3000)::bytea"},
		{sqlType: "jsonb", literal: "jsonb_build_object('a', repeat('a', 3000))"},
		{sqlType: "xml", literal: "repeat('<a/>', 800)::xml"},
		{sqlType: "hstore", literal: "hstore('a', repeat('a', 3000))"},
		{sqlType: "text[]", literal: "array_fill('a'::text, '{800}')"},
		{sqlType: "varchar[]", literal: "array_fill('a'::varchar, '{800}')"},
		{sqlType: "jsonb[]", literal: "array_fill('1'::jsonb, '{800}')"},
		{sqlType: "integer[]", literal: "array_fill(1, '{800}')"},
		{sqlType: "bigint[]", literal: "array_fill(1::bigint, '{800}')"},
		{sqlType: "smallint[]", literal: "array_fill(1::smallint, '{1600}')", want: leftOutAsNull},
		{sqlType: "real[]", literal: "array_fill(1::real, '{800}')", want: leftOutAsNull},
		{sqlType: "double precision[]", literal: "array_fill(1::float8, '{800}')", want: leftOutAsNull},
		{sqlType: "boolean[]", literal: "array_fill(true, '{3000}')", want: leftOutAsNull},
		{sqlType: "numeric(6,2)[]", literal: "array_fill(1::numeric, '{800}')", as: "list<float>", want: leftOutAsNull},
		{sqlType: "numeric[]", literal: "array_fill(1::numeric, '{800}')", as: "list<float>", want: leftOutAsNull},
		{sqlType: "date[]", literal: "array_fill('2026-03-01'::date, '{800}')", only: "defaults"},
		{sqlType: "timestamp[]", literal: "array_fill('2026-03-01'::timestamp, '{800}')", want: leftOutAsNull},
		{sqlType: "timestamptz[]", literal: "array_fill('2026-03-01'::timestamptz, '{800}')", want: leftOutAsNull},
		{sqlType: "uuid[]", literal: "array_fill('123e4567-e89b-12d3-a456-426614174000'::uuid, '{200}')"},
	},
}

var mysql = database{
	service: stacktest.MySQL,
	settings: `connector.class=io.debezium.connector.mysql.MySqlConnector
database.include.list=shop
schema.history.internal=io.debezium.relational.history.MemorySchemaHistory`,
	columns: append([]column{
		{"boolean", "true", "bool", "true", ""},
		{"tinyint", "-128", "", "-128", ""},
		{"tinyint unsigned", "255", "", "255", ""},
		{"mediumint unsigned", "16777215", "", "16777215", ""},
		{"int unsigned", "4294967295", "", "4294967295", ""},
		{"bigint unsigned", "9223372036854775807", "key", `"9223372036854775807"`, ""},
		{"float", "1.5", "", "1.5", ""},
		{"bit(1)", "1", "bool", "true", ""},
		{"bit(16)", "258", "", "258", ""},
		{"char(8)", "'AB12'", "key", `"AB12"`, ""},
		{"varchar(8)", "'AB '", "key", `"AB "`, ""},
		{"varbinary(8)", "'u1'", "key", `"u1"`, ""},
		{"binary(16)", "UUID_TO_BIN('123e4567-e89b-12d3-a456-426614174000')", "key", `"123e4567-e89b-12d3-a456-426614174000"`, ""},
		{"blob", "x'ff00'", "", `"/wA="`, ""},
		{"enum('sad','ok')", "'ok'", "", `"ok"`, ""},
		{"set('a','b','c')", "'a,c'", "list<string>", `["a","c"]`, ""},
		{"set('a','b','c')", "''", "list<string>", "[]", ""},
		{"set('a','b','c')", "'a,c'", "string", `"a,c"`, ""},
		{"point", "POINT(1.5, 2.5)", "", `"{\"x\":1.5,\"y\":2.5,\"wkb\":\"AQEAAAAAAAAAAAD4PwAAAAAAAARA\",\"srid\":null}"`, ""},
		{"bigint unsigned", "18446744073709551615", "key", `"18446744073709551615"`, "connect"},
		{"bigint unsigned", "12345678901234567890", "string", `"12345678901234567890"`, "connect"},
		{"bigint unsigned", "12345678901234567890", "key", "!column.propagate.source.type", "defaults"},
		{"year", "1999", "", "1999", ""},
		{"time", "'-838:59:58'", "", `"-838:59:58"`, "defaults"},
		{"datetime", "'1972-06-01 10:00:00'", "timestamp", `"1972-06-01T15:00:00Z"`, ""},
		{"datetime", "'9999-12-31 12:00:00'", "timestamp", `"9999-12-31T18:00:00Z"`, ""},
		{"datetime(6)", "'1969-12-31 12:00:00.000001'", "key", `"1969-12-31T18:00:00.000001Z"`, "defaults strings"},
		{"timestamp(3) NULL", "'2026-03-01 10:00:00.25'", "key", `"2026-03-01T10:00:00.25Z"`, ""},
		{"vector(2)", "STRING_TO_VECTOR('[0.5,2]')", "list<float>", "[0.5,2]", ""},
	}, shared...),
}

func nameOf(i int) string { return fmt.Sprint("c", i) }

func create(table string, columns []column, option string) string {
	definitions := []string{"id int PRIMARY KEY", "note text"}
	for i, c := range columns {
		definitions = append(definitions, nameOf(i)+" "+c.sqlType+option)
	}
	return "CREATE TABLE " + table + " (" + strings.Join(definitions, ", ") + ");"
}

func insert(table string, id int, columns []column) string {
	var literals []string
	for _, c := range columns {
		literals = append(literals, c.literal)
	}
	return fmt.Sprintf("INSERT INTO %s VALUES (%d, 'full', %s)", table, id, strings.Join(literals, ", "))
}

func (d database) setup() string {
	text := d.prelude + create("types", d.columns, "")
	if d.large != nil {
		text += create("large", d.large, " STORAGE EXTERNAL")
	}
	return text + insert("types", 1, d.columns)
}

// changes returns statements that each change one row.
func (d database) changes() []string {
	statements := []string{insert("types", 2, d.columns), "INSERT INTO types (id, note) VALUES (3, 'null')", "DELETE FROM types WHERE id = 3"}
	if d.large != nil {
		statements = append(statements, insert("large", 1, d.large), "UPDATE large SET note = 'unchanged'",
			"ALTER TABLE large REPLICA IDENTITY FULL; UPDATE large SET note = 'whole'")
	}
	return statements
}
