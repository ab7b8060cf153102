package spec

// SourceType names a driver. It is also the config key that gives the source's place.
type SourceType string

// The types of source.
const (
	FileSource     SourceType = "file"
	DatabaseSource SourceType = "database"
	HTTPSource     SourceType = "http"
)

// Abilities are what a type of source can do. They are stated here, since workflows and the loader link no driver.
// Package intake refuses a driver that differs from its statement, and its contract suite tries each ability.
type Abilities struct {
	// Wait says that an input becomes ready at some moment, which a scheduled run waits for.
	Wait bool
	// Partitions says that an input can be asked for by the time in its name.
	Partitions bool
	// Shards says that any worker can read any part of an input. Otherwise the step that finds the input must load it too.
	Shards bool
	// Resume says that a later run can read the same input alike, and so go on with a load that got stuck.
	Resume bool
	// Edits must be stated.
	Edits Edits
}

// Edits says what a change to a source does to a scan that is under way.
type Edits int

// The effects of an edit.
const (
	// EditsUnseen is for a scan of one fixed input, which fails if that input changes.
	EditsUnseen Edits = iota + 1
	// EditsMoveRowsLater is for a scan in the cursor's order. An edited row may pass the scan's upper bound, but no other row is lost.
	EditsMoveRowsLater
	// EditsHideRows is for a scan in the source's own order. Any row may move into the pages that are already read.
	EditsHideRows
)

type sourceType struct {
	name  SourceType
	place func(Source) string
	can   Abilities
}

var sourceTypes = []sourceType{
	{
		name:  FileSource,
		place: func(s Source) string { return s.File },
		can:   Abilities{Wait: true, Partitions: true, Shards: true, Resume: true, Edits: EditsUnseen},
	},
	{name: DatabaseSource, place: func(s Source) string { return s.Database.URL }, can: Abilities{Edits: EditsMoveRowsLater}},
	{name: HTTPSource, place: func(s Source) string { return s.HTTP.URL }, can: Abilities{Edits: EditsHideRows}},
}

// SourceTypes returns every type of source.
func SourceTypes() []SourceType {
	var names []SourceType
	for _, t := range sourceTypes {
		names = append(names, t.name)
	}
	return names
}

// Type returns the type whose place is set, or "" if there is no source.
func (s Source) Type() SourceType { return s.row().name }

// Can returns the abilities of the source's type.
func (s Source) Can() Abilities { return s.row().can }

// Place returns the source's path or URL, without secrets.
func (s Source) Place() string { return s.row().place(s) }

func (s Source) row() sourceType {
	for _, t := range sourceTypes {
		if t.place(s) != "" {
			return t
		}
	}
	return sourceType{place: func(Source) string { return "" }}
}
