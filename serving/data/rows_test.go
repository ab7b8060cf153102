package data

import (
	"slices"
	"testing"

	"feeder/internal/record"
)

func TestAListThatWasPublishedAsTextIsStillAList(t *testing.T) {
	for text, want := range map[string][]string{
		"7|12": {"7", "12"}, `["7", 12]`: {"7", "12"}, "['a b', 'c']": {"a b", "c"}, "Film, Noir": {"Film, Noir"}, "[open": {"[open"}, "": nil,
	} {
		if got := Texts(record.Listed(record.StringValue(text))); !slices.Equal(got, want) {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestADecimalThatWasPublishedAsTextNamesItsKey(t *testing.T) {
	for text, want := range map[string][]string{"7.00": {"7.00", "7"}, "7.50": {"7.50"}, "v7.0": {"v7.0"}, "7.": {"7."}, "70": {"70"}} {
		one := record.StringValue(text)
		for _, v := range []record.Value{one, record.ListValue(record.String, []record.Value{one})} {
			if seen, authors := IDs(v), Authors(v); !slices.Equal(seen, want) || !slices.Equal(authors, want) {
				t.Errorf("%s: got %q and %q, want %q", v, seen, authors, want)
			}
		}
	}
}
