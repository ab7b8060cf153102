package spec

// Shape is what is done to each record between the source and the checks, in the order of these fields.
type Shape struct {
	// Rename maps a column's name in the source to the one that all other settings use.
	Rename map[string]string `json:"rename,omitempty"`
	// Split maps a column to the text between its elements.
	Split map[string]string `json:"split,omitempty"`
	// Default maps a column to the text that stands for its nulls.
	Default map[string]string `json:"default,omitempty"`
	// Where must all hold for a row to be published.
	Where []Condition `json:"where,omitempty"`
}

// IsZero reports whether the shape changes nothing.
func (s Shape) IsZero() bool { return len(s.Rename)+len(s.Split)+len(s.Default)+len(s.Where) == 0 }

// Condition tests one column. Its values are text, which is read as the column's type.
type Condition struct {
	Column string   `json:"column"`
	Test   Test     `json:"test"`
	Values []string `json:"values,omitempty"`
}

// Test is a kind of condition. The bounds take one value, and Filled and Empty none.
type Test string

// The tests.
const (
	In      Test = "in"
	NotIn   Test = "not_in"
	Above   Test = "gt"
	AtLeast Test = "gte"
	Below   Test = "lt"
	AtMost  Test = "lte"
	Filled  Test = "filled"
	Empty   Test = "empty"
)
