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
		if got := List(record.StringValue(text)); !slices.Equal(got, want) {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}
