package checks

import (
	"encoding/json"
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
	// Waived says that the check would fail, had an operator not approved it earlier in the scan.
	Waived bool `json:"-"`
}

// Result is how a finding counts.
type Result string

// The results. Measured is that of a finding with no limit, which could not have failed.
const (
	Passed   Result = "passed"
	Failed   Result = "failed"
	Approved Result = "approved"
	Measured Result = "measured"
)

// Result returns how f counts.
func (f Finding) Result() Result {
	switch {
	case f.Failed:
		return Failed
	case f.Waived:
		return Approved
	case f.Expected == "":
		return Measured
	}
	return Passed
}

// findingFields is a Finding without its methods.
type findingFields Finding

type findingJSON struct {
	findingFields
	Result Result `json:"result"`
}

// MarshalJSON adds the result to the fields.
func (f Finding) MarshalJSON() ([]byte, error) {
	return json.Marshal(findingJSON{findingFields(f), f.Result()})
}

// UnmarshalJSON reads a finding with or without its result.
func (f *Finding) UnmarshalJSON(data []byte) error {
	var stored findingJSON
	if err := json.Unmarshal(data, &stored); err != nil {
		return err
	}
	*f = Finding(stored.findingFields)
	f.Waived = stored.Result == Approved
	return nil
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

// Summary counts the findings by result, as in "7 of 8 passed, 12 measured with no limit".
func (fs Findings) Summary() string {
	counts := map[Result]int{}
	for _, f := range fs {
		counts[f.Result()]++
	}
	var parts []string
	if limited := len(fs) - counts[Measured]; limited > 0 {
		parts = append(parts, fmt.Sprintf("%d of %d passed", counts[Passed], limited))
	}
	if n := counts[Approved]; n > 0 {
		parts = append(parts, fmt.Sprintf("%d approved", n))
	}
	if n := counts[Measured]; n > 0 {
		parts = append(parts, fmt.Sprintf("%d measured with no limit", n))
	}
	return strings.Join(parts, ", ")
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
