package trees

import (
	"encoding/json"
	"errors"
)

// Categories has each category's text at the place of its code.
type Categories []string

// UnmarshalJSON reads a list of strings, numbers or booleans. A number keeps its digits.
func (c *Categories) UnmarshalJSON(data []byte) error {
	var elems []json.RawMessage
	if json.Unmarshal(data, &elems) != nil || elems == nil {
		return errors.New("categories must be a list")
	}
	*c = make(Categories, len(elems))
	for i, elem := range elems {
		switch elem[0] {
		case '"':
			if err := json.Unmarshal(elem, &(*c)[i]); err != nil {
				return err
			}
		case '[', '{', 'n':
			return errors.New("a category must be a string, a number or a boolean")
		default:
			(*c)[i] = string(elem)
		}
	}
	return nil
}
