package spec

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"feeder/internal/record"
)

// Topic is a Kafka topic, and how its messages are wrapped.
type Topic struct {
	Name string `json:"name"`
	// Connection names an entry under `connections:`.
	Connection string   `json:"connection"`
	Envelope   Envelope `json:"envelope,omitempty"`
}

// Envelope is what surrounds a message's record. Empty takes a Debezium envelope for one, and anything else for plain.
type Envelope string

// The envelopes.
const (
	NoEnvelope Envelope = "none"
	Debezium   Envelope = "debezium"
)

// Mapping translates another system's records into Feeder's terms.
type Mapping struct {
	// Fields gives, for a field of Feeder's, the column or dotted path that holds it.
	Fields map[string]string `json:"fields,omitempty"`
	// Values gives, for a field of Feeder's, what each of the other system's values means.
	Values map[string]map[string]string `json:"values,omitempty"`
	// Epoch gives, for a time field of a rule, the unit of its numbers.
	Epoch map[string]record.EpochUnit `json:"epoch,omitempty"`
}

// Path returns where a field is found.
func (m Mapping) Path(field string) string { return cmp.Or(m.Fields[field], field) }

// Realtime holds the settings of a features pipeline's events. One of Topic and Source is set.
type Realtime struct {
	Topic Topic `json:"topic,omitzero"`
	// Source is a glob of partitions, and Schedule says when they are looked for.
	Source   Source   `json:"source,omitzero"`
	Schedule Schedule `json:"schedule,omitzero"`
	// Mapping has only Fields.
	Mapping Mapping `json:"mapping,omitzero"`

	// Time names the field that says when an event happened, and Arrival the one, if any, that says when it reached the source.
	Time    string `json:"time"`
	Arrival string `json:"arrival,omitempty"`
	// ID names the fields that, with the key, tell one event from another. Without them its place in the source does.
	ID []string `json:"id,omitempty"`
	// Batch, in place of ID, names the field that is the same for the rows which are delivered together.
	Batch string `json:"batch,omitempty"`

	Serves Served `json:"serves"`
	// Horizon is how far behind the watermark ids are remembered. Zero goes by the oldest version's cut.
	Horizon time.Duration `json:"horizon,omitempty"`
	// Freshness is how far the watermark may be behind the clock. Zero sets no limit.
	Freshness time.Duration `json:"freshness,omitempty"`
	// Rate is the most events to write in a second. Zero is no limit.
	Rate int `json:"rate,omitempty"`
	// SkipGaps reads on where Kafka's retention has removed events that a sum needs.
	SkipGaps bool `json:"skip_gaps,omitempty"`
}

// IsSet reports whether the pipeline has events.
func (r Realtime) IsSet() bool { return r.Time != "" }

// Identity says what tells one increment from another. Ids that were remembered under one mean nothing under the next.
func (r Realtime) Identity() string {
	switch {
	case len(r.ID) > 0:
		return "id: " + strings.Join(r.ID, ", ")
	case r.Batch != "":
		return "batch: " + r.Batch
	case r.Topic.Name != "":
		return "their offsets in " + r.Topic.Name
	}
	return "their places in partitions"
}

// Served returns what a version keeps of the settings.
func (r Realtime) Served() Served {
	served := r.Serves
	if len(served.Sum) > 0 {
		served.Identity = r.Identity()
	}
	for _, column := range slices.Concat(served.Sum, served.Latest) {
		if path := r.Mapping.Path(column); path != column {
			if served.From == nil {
				served.From = map[string]string{}
			}
			served.From[column] = path
		}
	}
	return served
}

// Reading is the part of a pipeline that decides whose event a record is, and when it happened. Each version keeps its own.
type Reading struct {
	// Source is the topic's name or the partitions' glob.
	Source string `json:"source"`
	// Key has the key's columns, and KeyFrom where an event has each.
	Key     []string `json:"key"`
	KeyFrom []string `json:"key_from"`
	Time    string   `json:"time"`
	Arrival string   `json:"arrival,omitempty"`
	Zone    string   `json:"zone,omitempty"`
}

// IsSet is false for a pipeline without events, and for a version that has not recorded its reading.
func (r Reading) IsSet() bool { return r.Time != "" }

// Reading returns how the pipeline's events are read.
func (p Pipeline) Reading() Reading {
	r := p.Realtime
	reading := Reading{Source: cmp.Or(r.Topic.Name, r.Source.File), Key: p.Key, Time: r.Time, Arrival: r.Arrival, Zone: r.Source.Zone}
	for _, column := range p.Key {
		reading.KeyFrom = append(reading.KeyFrom, r.Mapping.Path(column))
	}
	return reading
}

// Served is the part of Realtime that decides what a read gives. Each version keeps its own.
type Served struct {
	// Sum, Latest and Recent have no name in common.
	Sum    []string `json:"sum,omitempty"`
	Latest []string `json:"latest,omitempty"`
	Recent []Recent `json:"recent,omitempty"`
	// From has the paths of the sum and latest columns that a mapping names, and Identity is that of the sums. Realtime.Served sets both.
	From     map[string]string `json:"from,omitempty"`
	Identity string            `json:"identity,omitempty"`
	// Types are those declared for columns that the baseline lacks. A recent column's is that of its list.
	Types map[string]record.Type `json:"types,omitempty"`
	// Expire says how long after its event a latest or recent value is served.
	Expire map[string]time.Duration `json:"expire,omitempty"`
	// Compensate adds the late events that a baseline lacks, where they would otherwise be dropped.
	Compensate bool `json:"compensate,omitempty"`
	// Bucket is the span of time that increments are added up over. It divides a day.
	Bucket time.Duration `json:"bucket,omitempty"`
}

// Path returns where an event has a sum or latest column.
func (s Served) Path(column string) string { return cmp.Or(s.From[column], column) }

// Paths returns where an event has each column, of any kind.
func (s Served) Paths() map[string]string {
	paths := map[string]string{}
	for _, column := range slices.Concat(s.Sum, s.Latest) {
		paths[column] = s.Path(column)
	}
	for _, r := range s.Recent {
		paths[r.Name] = r.From
	}
	return paths
}

// Recent is a column that lists the last Max distinct values of an event's field.
type Recent struct {
	Name string `json:"name"`
	From string `json:"from"`
	Max  int    `json:"max"`
}

// DefaultRealtimeCron says when partitions of events are looked for, unless the config does.
const DefaultRealtimeCron = "*/5 * * * *"

// RuleSettings holds those of a rules pipeline. Its Source is the snapshot.
type RuleSettings struct {
	Snapshot Mapping `json:"snapshot,omitzero"`
	// Topic is zero where there is no stream of changes.
	Topic   Topic   `json:"topic,omitzero"`
	Changes Mapping `json:"changes,omitzero"`
	// Deadline is how long a takedown may take.
	Deadline time.Duration `json:"deadline"`
	// Every is the time between the pulls that the resident workflow makes.
	Every time.Duration `json:"every"`
	// Spacing is the least time between the two pulls that must lack a rule, where a snapshot states no time.
	Spacing time.Duration `json:"spacing"`
}

// RuleFields returns the fields of a rule, which a Mapping may name.
func RuleFields() []string {
	return []string{
		"id", "updated_at", "version", "action", "item", "author", "position",
		"boost", "deleted", "scene", "starts_at", "ends_at", "group", "group_size",
	}
}

// RuleActions returns what a Mapping may turn an action into: a rule's five, and
// "delete" for a record that ends its rule, and "ignore" for one that is no rule.
func RuleActions() []string {
	return []string{"block", "block_author", "pin", "insert", "boost", "delete", "ignore"}
}

// Topic returns the topic that a pipeline reads, which has no name if there is none.
func (p Pipeline) Topic() Topic { return cmp.Or(p.Rules.Topic, p.Realtime.Topic) }

// IsResident reports whether a pipeline has a long-lived workflow.
func (p Pipeline) IsResident() bool { return p.Kind == Rules || p.Topic().Name != "" }
