// Package spec holds a pipeline as a run records it: checked, with defaults filled
// in, and without secrets. These types are written to workflow history as JSON.
package spec

import (
	"slices"
	"strings"
	"time"

	"feeder/internal/fault"
	"feeder/internal/record"
)

// Kind says what a pipeline publishes, and so which workflow runs it.
type Kind string

const (
	// Features publishes one row per key to Redis, a whole version at a time.
	Features Kind = "features"
	// Tags keeps one document per key in Elasticsearch in step with its source.
	Tags Kind = "tags"
	// Vectors publishes one embedding per key to Milvus, a whole collection at a time.
	Vectors Kind = "vectors"
	// Lists publishes rankings to Redis, all of them at a time.
	Lists Kind = "lists"
	// Rules keeps editorial rules in Redis in step with a snapshot and a stream of changes.
	Rules Kind = "rules"
)

// Kinds returns all kinds, in the order that messages use.
func Kinds() []Kind { return []Kind{Features, Tags, Vectors, Lists, Rules} }

// VersionedKinds returns the kinds that publish whole versions, and so can be rolled back.
func VersionedKinds() []Kind { return []Kind{Features, Vectors, Lists} }

// Versioned reports whether k is one of VersionedKinds.
func (k Kind) Versioned() bool { return slices.Contains(VersionedKinds(), k) }

// Pipeline is one entry under `pipelines:`.
type Pipeline struct {
	Name   string `json:"name"`
	Kind   Kind   `json:"kind"`
	Source Source `json:"source"`
	Target Target `json:"target"`

	// Key, Select and Columns say what is read. For vectors and lists they follow from the kind's own settings.
	Key     []string               `json:"key"`
	Select  []string               `json:"select,omitempty"`
	Columns map[string]record.Type `json:"columns,omitempty"`
	Covers  Covers                 `json:"covers,omitzero"`

	// Sync is set for the kind Tags.
	Sync Sync `json:"sync,omitzero"`
	// Vector is set for the kind Vectors, and for features that hold user vectors.
	Vector Vector `json:"vector,omitzero"`
	// List is set for the kind Lists.
	List List `json:"list,omitzero"`
	// Realtime may be set for the kind Features.
	Realtime Realtime `json:"realtime,omitzero"`
	// Rules is set for the kind Rules.
	Rules RuleSettings `json:"rules,omitzero"`

	Schedule Schedule `json:"schedule,omitzero"`
	// Followers are the pipelines that name this one under `after`.
	Followers []Follower `json:"followers,omitempty"`
	// Wait is how long a scheduled run waits for its input.
	Wait time.Duration `json:"wait"`
	// Freshness is how old the covered time may get. Zero sets no limit.
	Freshness time.Duration `json:"freshness,omitempty"`

	Validate Validate `json:"validate"`
	Confirm  Confirm  `json:"confirm,omitzero"`
	Keep     Keep     `json:"keep"`
	Throttle Throttle `json:"throttle,omitzero"`
	// Budget holds only what the user set. BudgetFor fills in the rest.
	Budget map[Step]Budget `json:"budget,omitempty"`

	// Servers are those that a run began on. A worker that reaches others leaves the run's steps to another worker.
	Servers []Server `json:"servers,omitempty"`
	// Unset has, by their paths, the settings that the process which read the config could not fill in.
	Unset map[string]Unset `json:"unset,omitempty"`
	// Disputed says why this may not be the site's pipeline. A pull of rules then writes only the new blocks.
	Disputed string `json:"disputed,omitempty"`
}

// Source says where the data is and how to read it. One of File, Database and HTTP is set.
type Source struct {
	Database Database `json:"database,omitzero"`
	HTTP     HTTP     `json:"http,omitzero"`
	// Options is a short hash of the URL's query, which may hold secrets. It tells that the query has changed.
	Options string `json:"options,omitempty"`
	// Version names the meaning of the data, such as a tag taxonomy. A new one rebuilds the target.
	Version string `json:"version,omitempty"`
	// Incremental says that each partition holds only its period's changes.
	Incremental bool `json:"incremental,omitempty"`

	// File is an absolute path, an s3:// URL or a glob of either: a file, a directory of parts, or partitions.
	File string `json:"file,omitempty"`
	// Root is the config's directory. It is taken literally where File starts with it,
	// and messages show paths relative to it.
	Root string `json:"root,omitempty"`
	// Format is empty where the files tell it.
	Format Format `json:"format,omitempty"`
	// Sheet names the sheet of a workbook. Empty is the only one that has cells.
	Sheet string `json:"sheet,omitempty"`
	// Marker is the file that makes a directory ready. Empty means that none is needed.
	Marker string `json:"marker,omitempty"`
	// Separator is one character. Empty leaves it to the reader.
	Separator string `json:"separator,omitempty"`
	// Encoding is the WHATWG name of text without a byte-order mark. Empty is UTF-8.
	Encoding string `json:"encoding,omitempty"`
	Header   Header `json:"header,omitzero"`
	// Decimal is "." or ",". Empty leaves it to the reader.
	Decimal string           `json:"decimal,omitempty"`
	Dates   record.DateOrder `json:"dates,omitempty"`
	Dialect
	// Zone is the IANA zone of times that state none. Empty is UTC.
	Zone string `json:"zone,omitempty"`
	// Epoch gives, by column, the unit of numbers that are times.
	Epoch map[string]record.EpochUnit `json:"epoch,omitempty"`
	// Connection names the object store of an s3:// File. Empty is the one named s3, or else the environment's.
	Connection string `json:"connection,omitempty"`

	Shape Shape `json:"shape,omitzero"`
}

// Header says where a CSV file's column names are. The zero Header leaves it to the reader.
type Header struct {
	// Line is counted from 1.
	Line int64 `json:"line,omitempty"`
	// Names are the columns of a file that has no header.
	Names []string `json:"names,omitempty"`
}

// S3Scheme starts a File that is in an object store.
const S3Scheme = "s3://"

// InS3 reports whether File is in an object store.
func (s Source) InS3() bool { return strings.HasPrefix(s.File, S3Scheme) }

// Location returns the zone of times that state none.
func (s Source) Location() (*time.Location, error) {
	zone, err := time.LoadLocation(s.Zone)
	if err != nil {
		return nil, fault.Config.Errorf("source.zone: %w", err)
	}
	return zone, nil
}

// Format is a file format.
type Format string

// The file formats.
const (
	Parquet Format = "parquet"
	CSV     Format = "csv"
	TSV     Format = "tsv"
	JSONL   Format = "jsonl"
	Avro    Format = "avro"
	XLSX    Format = "xlsx"
)

// Target says where a pipeline publishes.
type Target struct {
	// Name goes into the key prefix or the alias. It defaults to the pipeline's name.
	Name string `json:"name"`
	// Connection names an entry under `connections:`.
	Connection string `json:"connection"`
	// Catalog names the Redis connection that holds a vectors pipeline's live pointer and emergency samples.
	Catalog string `json:"catalog,omitempty"`
}

// Covers says up to what time an input's data reaches. A manifest overrides it.
// With nothing set, a partition covers through the end of its period in UTC.
type Covers struct {
	// Column takes the time from the newest value in a column.
	Column string `json:"column,omitempty"`
	// Partition names the part of the path that holds the time, such as dt.
	Partition string `json:"partition,omitempty"`
	// AtStart says that a partition covers up to the time in its name, not through its period.
	AtStart bool `json:"at_start,omitempty"`
	// Period is the time between partitions. Zero takes the finest unit in the name.
	Period time.Duration `json:"period,omitempty"`
	// Lag is how long after a partition's covered time a scheduled run starts to expect it.
	Lag time.Duration `json:"lag,omitempty"`
	// Zone is the IANA zone of partition names. Empty is UTC.
	Zone string `json:"zone,omitempty"`
}

// Schedule is a crontab line and the IANA zone that it is read in.
type Schedule struct {
	Cron string `json:"cron,omitempty"`
	Zone string `json:"zone,omitempty"`
	// Jitter is the most that a run is put off, at random.
	Jitter time.Duration `json:"jitter,omitempty"`
	// CatchUp is how late a run may start after an outage of Temporal. Zero leaves it to the default.
	CatchUp time.Duration `json:"catch_up,omitempty"`
}

// Follower is a pipeline that runs once another has published.
type Follower struct {
	Name string `json:"name"`
	Kind Kind   `json:"kind"`
	// Given is the follower in the config of the command that started the run, if one did.
	Given *Pipeline `json:"given,omitempty"`
}

// Confirm names a deployed feeder-serve that must report a version before a run is green.
type Confirm struct {
	// URL has no user, password or query. The worker's own config supplies those.
	URL string `json:"url,omitempty"`
}

// Keep bounds what a pipeline retains.
type Keep struct {
	// Versions is how many earlier versions stay ready for a rollback; at least 1.
	Versions int `json:"versions"`
	// DeadLetters is how many are stored for one load. All are counted.
	DeadLetters int64 `json:"dead_letters"`
	// Retention is how long a collection stays after it was last live, even if no rollback needs it.
	Retention time.Duration `json:"retention,omitempty"`
}

// Default returns the defaults that all kinds share, for code that builds a pipeline without a config.
func Default(name string) Pipeline {
	return Pipeline{
		Name:     name,
		Source:   Source{Marker: "_SUCCESS"},
		Target:   Target{Name: name},
		Wait:     time.Hour,
		Validate: Validate{MinRows: 1, InvalidRows: 0.001},
		Keep:     Keep{Versions: 2, DeadLetters: 100_000},
	}
}

// List holds the settings of a lists pipeline. The pipeline's Key is the columns
// that it groups by, if any, and then the item's.
type List struct {
	Score string `json:"score"`
	// Top is the most items that one list keeps.
	Top int `json:"top"`
}
