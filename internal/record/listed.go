package record

import "strings"

// Listed returns the list that a text such as a|b spells, which is how CSV holds one. It returns any other value as it is.
func Listed(v Value) Value {
	if v.Type() != String || !strings.Contains(v.Text(), "|") {
		return v
	}
	list, err := Convert(v, ListOf(String), nil)
	if err != nil {
		return v
	}
	return list
}
