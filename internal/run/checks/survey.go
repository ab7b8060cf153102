package checks

import (
	"cmp"
	"strings"

	"github.com/zeebo/xxh3"

	"feeder/internal/record"
	"feeder/internal/run/topn"
	"feeder/internal/spec"
)

// surveyKeys is how many of a survey's keys are looked up in the target.
const surveyKeys = 1000

// partRareShare stands in for rareShare in a part of a source. If that is sorted by a column,
// a part has one value there, also in the rows that have just changed to it.
const partRareShare spec.Share = 0.2

// Survey measures rows that are to replace those with their keys in a target that has no versions, and so no profile.
// Its zero value is ready.
type Survey struct {
	tally  Tally
	sample *topn.Best[surveyed]
}

type surveyed struct {
	hash   uint64
	key    string
	values []record.Value
}

// Add counts a row, and may keep its values.
func (s *Survey) Add(key string, values []record.Value) {
	if s.sample == nil {
		s.sample = topn.New(surveyKeys, func(a, b surveyed) int { return cmp.Compare(a.hash, b.hash) })
	}
	s.tally.count(values)
	if row := (surveyed{hash: xxh3.HashString(key), values: values}); s.sample.Admits(row) {
		row.key = strings.Clone(key)
		s.sample.Add(row)
	}
}

// Keys returns those whose live rows Judge needs. There are none if no column could fail, whatever is live.
func (s *Survey) Keys() []string {
	if s.tally.Valid < minJudgedRows || !s.suspect() {
		return nil
	}
	var keys []string
	for _, row := range s.sample.Sorted() {
		keys = append(keys, row.key)
	}
	return keys
}

func (s *Survey) suspect() bool {
	rows := s.rows()
	for i, counts := range s.tally.Values {
		if s.tally.constant(i) || 10*(s.tally.filled(i)-counts.Zero) <= s.tally.Valid {
			return true
		}
		if _, _, ok := dominant(filledValues(rows, i), nil); ok {
			return true
		}
	}
	return false
}

func (s *Survey) rows() [][]record.Value {
	var rows [][]record.Value
	for _, row := range s.sample.Sorted() {
		rows = append(rows, row.values)
	}
	return rows
}

// Judge returns the default checks that the rows fail, given the live rows of those of Keys that have one.
// Whole says that the survey is of the whole source.
func (s *Survey) Judge(limits spec.Validate, columns record.Schema, live [][]record.Value, whole bool) Findings {
	if len(live) < minLostValues {
		return nil
	}
	load := Load{Schema: columns, Tally: s.tally, Rows: s.tally.Valid, Sample: s.rows()}
	liveRows := load.Rows * int64(len(live)) / int64(len(load.Sample))
	var findings Findings
	for i, column := range columns {
		before := columnState{estimate(live, i), liveRows}
		if (1-before.NullRate)*spec.Share(len(live)) < fewRows {
			continue
		}
		c := compare(load, i, before)
		if !whole {
			c.rare = partRareShare
		}
		if _, limited := limits.NullRate[column.Name]; !limited {
			findings = append(findings, c.nulls(limits))
		}
		findings = append(findings, c.values(limits)...)
	}
	return findings.Failed()
}
