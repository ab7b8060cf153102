package docstore_test

import (
	"math"
	"testing"

	"feeder/internal/kind/tags/docstore"
	"feeder/internal/record"
	"feeder/internal/source"
)

// row makes a document whose columns have the given names and the types of their values.
func row(key string, names []string, values ...record.Value) (docstore.Document, record.Schema) {
	schema := make(record.Schema, len(names))
	for i, name := range names {
		schema[i] = record.Column{Name: name, Type: values[i].Type()}
	}
	return docstore.NewDocument(key, source.Mark{}, schema, values), schema
}

func TestHashIsOfContentAlone(t *testing.T) {
	nan, text := record.FloatValue(math.NaN()), record.StringValue("x")
	a, _ := row("1", []string{"n", "s"}, record.IntValue(10), text)
	b, _ := row("2", []string{"s", "null", "nan", "inf", "n"}, text, record.Value{}, nan, record.FloatValue(math.Inf(-1)), record.FloatValue(10))
	c, _ := row("1", []string{"n", "s"}, record.IntValue(11), text)
	if string(b.Body) != `{"n":10,"s":"x"}` {
		t.Errorf("the body is %s", b.Body)
	}
	if a.Hash != b.Hash || a.Hash == c.Hash {
		t.Errorf("got %s, %s and %s", a.Hash, b.Hash, c.Hash)
	}
	// Indices keep hashes, so a new way of making them would count every row as changed.
	if a.Hash != "c3c760933b3dd6932f087c641f291579" {
		t.Errorf("the hash is %s", a.Hash)
	}
}

func BenchmarkNewDocument(b *testing.B) {
	tags := record.ListValue(record.String, []record.Value{record.StringValue("Drama"), record.StringValue("Comedy")})
	values := []record.Value{record.StringValue("A Title (1999)"), tags, record.IntValue(1999)}
	_, schema := row("1", []string{"title", "genres", "year"}, values...)
	b.ReportAllocs()
	for b.Loop() {
		docstore.NewDocument("12345", source.Mark{}, schema, values)
	}
}
