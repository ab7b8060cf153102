package spec

import "strconv"

// Validate holds the limits that a candidate must keep. A nil or absent limit is
// measured and reported, and holds nothing beyond what docs/reference/checks.md lists as default.
type Validate struct {
	MinRows   int64  `json:"min_rows"`
	MaxDrop   *Share `json:"max_drop,omitempty"`
	MaxGrowth *Share `json:"max_growth,omitempty"`
	// MaxLost limits the share of the live version's keys that the candidate lacks.
	MaxLost *Share `json:"max_lost,omitempty"`
	// MaxChanged limits the share of the live version's rows that the candidate changes.
	MaxChanged    *Share `json:"max_changed,omitempty"`
	InvalidRows   Share  `json:"invalid_rows"`
	DuplicateKeys Share  `json:"duplicate_keys,omitempty"`
	// InvalidRowsSet says that a tags pipeline's config states InvalidRows. The other kinds apply
	// the default exactly too, and leave this out of their fingerprints.
	InvalidRowsSet bool `json:"invalid_rows_set,omitempty"`

	NullRate map[string]Share `json:"null_rate,omitempty"`
	Range    map[string]Range `json:"range,omitempty"`
	// Drift limits each column's population stability index against the live version.
	Drift map[string]float64 `json:"drift,omitempty"`
	// AllowConstant names the columns that may come to hold one value, empty values or zero vectors.
	AllowConstant []string `json:"allow_constant,omitempty"`
	// NormDrift limits that index for the norms of the vectors.
	NormDrift *float64 `json:"norm_drift,omitempty"`
	// MinRecall is the least recall@10 that a vector index must reach.
	MinRecall *Share `json:"min_recall,omitempty"`
}

// DefaultInvalidRows reports whether a sync's limit on invalid rows is the default one, which allows a few.
// A run may have recorded another limit without InvalidRowsSet.
func (v Validate) DefaultInvalidRows() bool {
	return !v.InvalidRowsSet && v.InvalidRows == Default("").Validate.InvalidRows
}

// Range bounds a number, or each number of a list. Both ends are inclusive.
type Range struct {
	Min *float64 `json:"min,omitempty"`
	Max *float64 `json:"max,omitempty"`
}

// Share is a fraction: 0.2 is 20%.
type Share float64

// ShareOf returns part over whole, and zero for an empty whole.
func ShareOf(part, whole int64) Share {
	if whole == 0 {
		return 0
	}
	return Share(float64(part) / float64(whole))
}

// String gives a percentage to four significant digits.
func (s Share) String() string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(float64(s)*100, 'g', 4, 64), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64) + "%"
}
