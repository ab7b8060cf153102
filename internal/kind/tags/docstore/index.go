package docstore

import (
	"slices"

	"feeder/internal/record"
)

// Index is one of a store's indices.
type Index struct {
	ID, UUID string
	// Live means that readers see it.
	Live bool
	// Shape is the text given to Create.
	Shape string
	// Columns are those mapped so far, sorted by their names in the source.
	Columns record.Schema
}

// LiveIn returns the one of indices that readers see, or the zero Index.
func LiveIn(indices []Index) Index {
	if i := slices.IndexFunc(indices, func(index Index) bool { return index.Live }); i >= 0 {
		return indices[i]
	}
	return Index{}
}

// Stats is what a search of a whole index finds.
type Stats struct {
	// Documents counts neither tombstones nor the probe.
	Documents int64
	// HighestSeq is over all documents, tombstones and the probe.
	HighestSeq int64
	// ProbeSeq is that of the latest Confirm, even one that failed, or 0 if there is no probe.
	ProbeSeq int64
}

// Written accounts for every document of a Write. Its lists are in rising order.
type Written struct {
	Applied int
	// Superseded gives the places of the documents whose key has a higher seq in the index.
	Superseded []int
	Rejected   []Rejection
}

// Count returns how many documents w accounts for.
func (w *Written) Count() int { return w.Applied + len(w.Superseded) + len(w.Rejected) }

// Append adds the result for the documents that follow w's.
func (w *Written) Append(next Written) {
	before := w.Count()
	w.Applied += next.Applied
	for _, i := range next.Superseded {
		w.Superseded = append(w.Superseded, before+i)
	}
	for _, r := range next.Rejected {
		w.Rejected = append(w.Rejected, Rejection{before + r.Index, r.Reason})
	}
}

// Rejection is a document that is itself at fault, and would be rejected again.
type Rejection struct {
	Index  int
	Reason string
}
