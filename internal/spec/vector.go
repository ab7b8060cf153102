package spec

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Vector describes the embedding column of a vectors pipeline, or the user vectors of a features pipeline.
type Vector struct {
	Column string `json:"column,omitempty"`
	Space  Space  `json:"space,omitzero"`
	// Index and Emergency are set for the kind Vectors.
	Index     Index     `json:"index,omitzero"`
	Emergency Emergency `json:"emergency,omitzero"`
}

// Metric is how the nearness of two vectors is measured.
type Metric string

// The metrics.
const (
	Cosine       Metric = "cosine"
	InnerProduct Metric = "ip"
	L2           Metric = "l2"
)

// MaxDimension is Milvus's limit.
const MaxDimension = 32768

// Space says what an embedding's numbers mean. A field that is empty is not stated.
type Space struct {
	Name          string `json:"name,omitempty"`
	Model         string `json:"model,omitempty"`
	Preprocessing string `json:"preprocessing,omitempty"`
	Dimension     int    `json:"dimension,omitempty"`
	Metric        Metric `json:"metric,omitempty"`
	// Compatible names the other spaces whose vectors may be paired with these.
	Compatible []string `json:"compatible,omitempty"`
}

// Named returns the space of data whose manifest gives name, which may be empty.
// What s says of its own model does not carry over to another space.
func (s Space) Named(name string) Space {
	if name != "" && s.Name != "" && name != s.Name {
		return Space{Name: name, Metric: s.Metric}
	}
	s.Name = cmp.Or(s.Name, name)
	return s
}

// Mismatch says why vectors of s and other must not be paired, and is empty if they may be.
// Two spaces without a name count as one. Either side may declare the other compatible.
func (s Space) Mismatch(other Space) string {
	declared := slices.Contains(s.Compatible, other.Name) || slices.Contains(other.Compatible, s.Name)
	switch {
	case s.Name != other.Name && !declared:
		return fmt.Sprintf("space %s is not declared compatible with %s", s, other)
	case differ(s.Dimension, other.Dimension):
		return fmt.Sprintf("dimension %d is not %d", s.Dimension, other.Dimension)
	case differ(s.Metric, other.Metric):
		return fmt.Sprintf("metric %s is not %s", s.Metric, other.Metric)
	case declared:
		return ""
	case differ(s.Model, other.Model):
		return fmt.Sprintf("model %q is not %q", s.Model, other.Model)
	case differ(s.Preprocessing, other.Preprocessing):
		return fmt.Sprintf("preprocessing %q is not %q", s.Preprocessing, other.Preprocessing)
	}
	return ""
}

// differ reports whether a and b are both stated, and are not the same.
func differ[T comparable](a, b T) bool {
	var unstated T
	return a != b && a != unstated && b != unstated
}

func (s Space) String() string { return cmp.Or(s.Name, "(unnamed)") }

// Describe gives the name and all else that is stated.
func (s Space) Describe() string {
	parts := []string{s.String(), s.Model, s.Preprocessing, string(s.Metric)}
	if s.Dimension != 0 {
		parts = append(parts, fmt.Sprint(s.Dimension, " dimensions"))
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ", ")
}

// IndexType is a kind of Milvus index.
type IndexType string

// The index types.
const (
	HNSW    IndexType = "HNSW"
	IVFFlat IndexType = "IVF_FLAT"
	Flat    IndexType = "FLAT"
)

// Index says how a collection is indexed and searched. Only the parameters of its type are set.
type Index struct {
	Type           IndexType `json:"type"`
	M              int       `json:"m,omitempty"`
	EfConstruction int       `json:"ef_construction,omitempty"`
	// Ef is raised for a search that asks for more results.
	Ef     int `json:"ef,omitempty"`
	NList  int `json:"nlist,omitempty"`
	NProbe int `json:"nprobe,omitempty"`
}

// Emergency bounds the vectors that serving can load without Milvus.
type Emergency struct {
	// Size is the most vectors to keep. Zero keeps none.
	Size int `json:"size"`
	// Priority names a column of numbers, whose highest rows are kept. Without one the choice is even.
	Priority string `json:"priority,omitempty"`
}
