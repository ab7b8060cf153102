package record

import "strings"

// Listed returns the list that a text spells, such as a|b, ["a","b"] or {a,b}, which is how CSV holds one.
// It reads the text as a column of that type would. It returns any other value as it is.
func Listed(v Value) Value {
	if v.typ != String || v.text == "" || isOneWord(v.text) {
		return v
	}
	list, err := Parse(v.text, ListOf(String), nil)
	switch {
	case err != nil && strings.Contains(v.text, "|"):
		// Its first value only starts as a list does, as in [Unknown]|Horror.
		list, _ = ParseElements(strings.Split(trim(v.text), "|"), String, nil) // any text is a String
	case err != nil:
		return v
	case list.IsNull():
		return ListValue(String, nil)
	}
	return list
}

// isOneWord spares most texts the parsing: it reports whether the text would be the only element of its list.
func isOneWord(text string) bool {
	return !strings.ContainsAny(text, "|[{") && len(trim(text)) == len(text) && !isNaN(text)
}
