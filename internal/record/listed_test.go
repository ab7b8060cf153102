package record

import "testing"

func TestBarsDivideATextThatOnlyStartsAsAListDoes(t *testing.T) {
	for text, want := range map[string]string{
		"[Unknown]|Horror": `["[Unknown]","Horror"]`,
		"[Adult]|[Horror]": `["[Adult]","[Horror]"]`,
		"{new}|{old}":      `["{new}","{old}"]`,
		"{new}|Horror":     `["{new}","Horror"]`,
		`["a|b","c"]`:      `["a|b","c"]`,
		"[Unknown]":        `"[Unknown]"`,
	} {
		if got := Listed(StringValue(text)).String(); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}
