package realtime

import (
	"slices"
	"time"

	"feeder/internal/kind/features"
	"feeder/internal/record"
	"feeder/internal/run/catalog"
	"feeder/internal/spec"
)

// A view is one way of reading events, with the columns of every version that reads them so, by their stored names.
type view struct {
	spec.Reading
	spec.Served
	tag  string
	zone *time.Location
	// types are those that the live version has for the columns.
	types map[string]record.Type
	// otherTimes has the time fields of the other views.
	otherTimes []string
	// past says that its versions are kept only for a rollback. What it cannot read is no dead letter.
	past bool
}

// newView takes versions with one tag, and the live version's schema.
func newView(versions []catalog.Version, schema record.Schema) (v *view, err error) {
	newest := versions[0].Realtime
	v = &view{Reading: newest.Reading, Served: catalog.Served(versions), tag: newest.Tag, types: map[string]record.Type{}}
	for _, version := range versions {
		for _, column := range schema {
			v.types[version.Realtime.StoredName(column.Name)] = column.Type
		}
	}
	v.zone, err = spec.Source{Zone: v.Zone}.Location()
	return v, err
}

// viewsOf returns the views of a source, starting with the live version's.
func viewsOf(c *catalog.Catalog, source string) ([]*view, error) {
	var (
		live  = c.Newest(catalog.Live)
		tags  []string
		byTag = map[string][]catalog.Version{}
	)
	for _, v := range append([]catalog.Version{*live}, c.Versions...) {
		b := v.Realtime
		if b == nil || b.Reading.Source != source {
			continue
		}
		if byTag[b.Tag] == nil {
			tags = append(tags, b.Tag)
		}
		byTag[b.Tag] = append(byTag[b.Tag], v)
	}
	var views []*view
	for _, tag := range tags {
		v, err := newView(byTag[tag], features.ServedSchema(live))
		if err != nil {
			return nil, err
		}
		v.past = len(views) > 0 && !slices.ContainsFunc(byTag[tag], isCandidate)
		for _, other := range views {
			if other.Time != v.Time {
				v.otherTimes = append(v.otherTimes, other.Time)
				other.otherTimes = append(other.otherTimes, v.Time)
			}
		}
		views = append(views, v)
	}
	return views, nil
}

func isCandidate(v catalog.Version) bool {
	return v.State == catalog.Loading || v.State == catalog.Ready || v.State == catalog.Held
}

func (v *view) columns() []string { return features.Columns(v.Served) }
