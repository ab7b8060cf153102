package rank

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"feeder/internal/record"
	"feeder/internal/spec"
)

const fixtures = "../trees/testdata/"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// schemaOf reads "name:type name:type".
func schemaOf(text string) (schema record.Schema) {
	for field := range strings.FieldsSeq(text) {
		name, typ, _ := strings.Cut(field, ":")
		column := record.Column{Name: name}
		if typ != "" {
			must(0, column.Type.UnmarshalText([]byte(typ)))
		}
		schema = append(schema, column)
	}
	return schema
}

// rowOf reads a JSON list.
func rowOf(schema record.Schema, text string) []record.Value {
	values := make([]record.Value, len(schema))
	for i, cell := range gjson.Parse(text).Array() {
		if cell.Type != gjson.Null {
			values[i] = must(record.ParseJSON(cell, schema[i].Type, nil))
		}
	}
	return values
}

func ranker(tb testing.TB, rank spec.Rank) Ranker {
	tb.Helper()
	return must(New(tb.Context(), nil, spec.Scene{Name: "home", Rank: rank}, slog.New(slog.DiscardHandler)))
}

func write(dir, name, text string) {
	path := filepath.Join(dir, name)
	must(0, os.MkdirAll(filepath.Dir(path), 0o755))
	must(0, os.WriteFile(path, []byte(text), 0o644))
}

func fixture(name string) string { return string(must(os.ReadFile(fixtures + name))) }

func wantUnfit(t *testing.T, err error, text string) {
	t.Helper()
	if !errors.Is(err, ErrUnfit) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want ErrUnfit with %q", err, text)
	}
}
