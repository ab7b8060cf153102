package checks

import (
	"fmt"
	"slices"
	"strings"
)

// Finding is the result of one check.
type Finding struct {
	// Check is the check's name, which is also its key under `validate:` where it has one.
	Check  string `json:"check"`
	Column string `json:"column,omitempty"`
	// Expected is empty for a measure that has no limit.
	Expected string `json:"expected,omitempty"`
	Found    string `json:"found"`
	Failed   bool   `json:"failed"`
}

// Name returns the check with its column, such as null_rate.country.
func (f Finding) Name() string {
	if f.Column == "" {
		return f.Check
	}
	return f.Check + "." + f.Column
}

func (f Finding) String() string {
	return fmt.Sprintf("%s: expected %s, found %s", f.Name(), f.Expected, f.Found)
}

// Findings are the results of all checks of one load.
type Findings []Finding

// Failed returns those that hold the load.
func (fs Findings) Failed() Findings {
	return slices.DeleteFunc(slices.Clone(fs), func(f Finding) bool { return !f.Failed })
}

// With returns fs with each of later in the place of the finding of its name, or else at the end.
func (fs Findings) With(later Findings) Findings {
	merged, names := slices.Clone(fs), fs.Names()
	for _, f := range later {
		if i := slices.Index(names, f.Name()); i >= 0 {
			merged[i] = f
		} else {
			merged = append(merged, f)
		}
	}
	return merged
}

// Names returns each finding's Name.
func (fs Findings) Names() []string {
	names := make([]string, len(fs))
	for i, f := range fs {
		names[i] = f.Name()
	}
	return names
}

// String gives the first few findings on one line.
func (fs Findings) String() string {
	const most = 5
	var parts []string
	for _, f := range fs[:min(len(fs), most)] {
		parts = append(parts, f.String())
	}
	if len(fs) > most {
		parts = append(parts, fmt.Sprintf("and %d more", len(fs)-most))
	}
	return strings.Join(parts, "; ")
}
