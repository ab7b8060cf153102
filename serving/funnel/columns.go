package funnel

import (
	"fmt"
	"slices"

	"feeder/internal/record"
	"feeder/internal/spec"
	"feeder/serving/api"
	"feeder/serving/data"
)

// wantUserColumns reports the columns that the config names and the user's features lack.
func (r *run) wantUserColumns(v *data.Version) {
	r.wantColumn(v, r.User.Seen, true)
	for _, source := range r.scene.Recall {
		r.wantColumn(v, r.User.Tags, source.Kind == spec.Tags)
		r.wantColumn(v, r.User.Vector, source.Kind == spec.Vectors)
		r.wantColumn(v, source.By, true)
	}
	r.wantColumn(v, r.User.Segment, false)
}

// wantItemColumns does the same for the items' features.
func (r *run) wantItemColumns(v *data.Version) {
	r.wantColumn(v, r.Item.Author, r.filters.authors || r.scene.Diversity.Author > 0)
	r.wantColumn(v, r.Item.Category, len(r.scene.Shares) > 0 || r.scene.Diversity.Category > 0)
	r.wantColumn(v, r.Item.Published, false)
}

// wantSums notes a sum that was refused in one of the rows, which would otherwise pass for a null.
func (r *run) wantSums(v *data.Version, shapesPage bool, rows ...[]record.Value) {
	if v == nil || !v.Catalog.Realtime.HasSums() {
		return
	}
	for _, column := range v.Catalog.Realtime.Sum {
		i := v.Schema.Index(column)
		if !slices.ContainsFunc(rows, func(row []record.Value) bool { return row != nil && row[i].IsRefused() }) {
			continue
		}
		r.lacks(fmt.Sprintf("%s: a sum in column %q is too large for its type, and was taken for null", v.Pipeline, column), shapesPage)
	}
}

// wantColumn notes a column that a version lacks, which would otherwise pass for a null.
func (r *run) wantColumn(v *data.Version, column string, shapesPage bool) {
	if column != "" && v.Schema.Index(column) < 0 {
		r.lacks(fmt.Sprintf("%s: this version has no column %q", v.Pipeline, column), shapesPage)
	}
}

// lacks notes what an answer had to do without. If that shapes the page, the answer is not normal.
func (r *run) lacks(lack string, shapesPage bool) {
	if response := r.answer.Response; !slices.Contains(response.Notes, lack) {
		response.Notes = append(response.Notes, lack)
	}
	if shapesPage {
		r.degrade(api.Partial, lack)
	}
}
