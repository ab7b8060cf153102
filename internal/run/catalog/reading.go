package catalog

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"feeder/internal/spec"
)

// tagSign starts a tag.
const tagSign = "@"

// Meaning is what some columns of events stand for. The first that a catalog has is the plain one, whose columns
// are stored under their own names. Any other column is stored under its name and a tag, which is a hash of how
// it is read. So no version is served what was read for another key, at another time or from another field.
type Meaning struct {
	Reading spec.Reading `json:"reading"`
	// Paths says where an event has each column.
	Paths map[string]string `json:"paths"`
}

// tag is equal for readings that make the same events of the same records. The names of the key's columns do not matter.
func tag(r spec.Reading, path string) string {
	described := fmt.Sprintf("%q %q %q %q %q %q", r.Source, r.KeyFrom, r.Time, r.Arrival, r.Zone, path)
	return fmt.Sprintf("%s%012x", tagSign, xxh3.HashString(described)>>16)
}

// TagIn returns the tag that ends a text which has no other tag sign, or nothing.
func TagIn(text string) string {
	if i := strings.Index(text, tagSign); i >= 0 {
		return text[i:]
	}
	return ""
}

func (m *Meaning) tagOf(r spec.Reading) string {
	if m == nil || tag(r, "") == tag(m.Reading, "") {
		return ""
	}
	return tag(r, "")
}

// TagOf returns the tag that a new version with the given reading would get.
func (c *Catalog) TagOf(r spec.Reading) string {
	if !r.IsSet() {
		return ""
	}
	adopted := *c
	adopted.Versions = slices.Clone(c.Versions)
	adopted.Adopt(r)
	return adopted.Increments.Plain.tagOf(r)
}

// name sets a boundary's Tag and Stored.
func (c *Catalog) name(b *Boundary) {
	if c.Increments.Plain == nil {
		c.Increments.Plain = &Meaning{Reading: b.Reading, Paths: b.Paths()}
	}
	plain := c.Increments.Plain
	b.Tag, b.Stored = plain.tagOf(b.Reading), map[string]string{}
	for column, path := range b.Paths() {
		plainPath, known := plain.Paths[column]
		if !known {
			plainPath = column
		}
		if b.Tag != "" || path != plainPath {
			b.Stored[column] = column + tag(b.Reading, path)
		}
	}
}

// LacksReadings reports whether there is anything for Adopt to do.
func (c *Catalog) LacksReadings() bool { return slices.ContainsFunc(c.Versions, lacksReading) }

func lacksReading(v Version) bool { return v.Realtime != nil && !v.Realtime.Reading.IsSet() }

// Adopt gives each version that has not recorded its reading the given one, with the version's own key.
// What is stored is taken to mean what the live version says.
func (c *Catalog) Adopt(r spec.Reading) {
	var adopted []*Boundary
	for i, v := range c.Versions {
		if !lacksReading(v) {
			continue
		}
		b := *v.Realtime // the original is shared with readers
		b.Reading = withKey(r, v.Key)
		c.Versions[i].Realtime = &b
		if v.State == Live {
			adopted = slices.Insert(adopted, 0, &b)
		} else {
			adopted = append(adopted, &b)
		}
	}
	if c.Increments.Plain == nil && len(adopted) > 0 {
		paths := map[string]string{}
		for _, b := range slices.Backward(adopted) {
			maps.Copy(paths, b.Paths())
		}
		c.Increments.Plain = &Meaning{Reading: adopted[0].Reading, Paths: paths}
	}
	for _, b := range adopted {
		c.name(b)
	}
}

func withKey(r spec.Reading, key []string) spec.Reading {
	from := slices.Clone(key)
	for i, column := range key {
		if known := slices.Index(r.Key, column); known >= 0 && known < len(r.KeyFrom) {
			from[i] = r.KeyFrom[known]
		}
	}
	r.Key, r.KeyFrom = key, from
	return r
}

// StoredName returns the name under which a column's events are stored.
func (b *Boundary) StoredName(column string) string {
	if stored, tagged := b.Stored[column]; tagged {
		return stored
	}
	return column
}

// AsStored returns the boundary's columns, paths and expiries by their stored names.
func (b *Boundary) AsStored() spec.Served {
	if len(b.Stored) == 0 {
		return b.Served
	}
	stored := spec.Served{From: map[string]string{}, Expire: map[string]time.Duration{}}
	for _, column := range b.Sum {
		stored.Sum = append(stored.Sum, b.StoredName(column))
	}
	for _, column := range b.Latest {
		stored.Latest = append(stored.Latest, b.StoredName(column))
	}
	for _, r := range b.Recent {
		r.Name = b.StoredName(r.Name)
		stored.Recent = append(stored.Recent, r)
	}
	for column, path := range b.Paths() {
		stored.From[b.StoredName(column)] = path
	}
	for column, after := range b.Expire {
		stored.Expire[b.StoredName(column)] = after
	}
	return stored
}
