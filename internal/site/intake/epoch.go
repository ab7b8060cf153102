package intake

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"feeder/internal/record"
	"feeder/internal/source/epoch"
	"feeder/internal/source/transform"
	"feeder/internal/spec"
)

// timesOf says how a pipeline's timestamp columns are read, under the names that its source has for them.
func timesOf(p spec.Pipeline, t transform.Transform) epoch.Columns {
	c := epoch.Columns{
		Units: map[string]record.EpochUnit{}, Split: map[string]string{}, Times: map[string]record.Type{},
		HasNulls: p.Source.Type() == spec.FileSource, Dates: p.Source.Dates, Zone: t.Zone,
	}
	for name, unit := range p.Source.Epoch {
		c.Units[t.SourceName(name)] = unit
	}
	for name, separator := range p.Source.Shape.Split {
		c.Split[t.SourceName(name)] = separator
		if declared := p.Columns[name]; declared != record.Unknown {
			c.Times[t.SourceName(name)] = declared
		}
	}
	if p.Source.Can().Edits == spec.EditsMoveRowsLater { // the source sorts by the cursor
		c.Cursor = t.SourceName(p.Sync.Cursor.Column)
	}
	return c
}

// inStatedUnits returns the pipeline's shape, with the numbers that it has for columns under `epoch` written as times.
func inStatedUnits(p spec.Pipeline) spec.Shape {
	written := func(column, text string) string {
		unit, v := p.Source.Epoch[column], record.StringValue(text)
		isTime := cmp.Or(p.Columns[column].Elem(), record.Timestamp) == record.Timestamp
		if unit == "" || !isTime || !record.IsEpochNumber(v) {
			return text
		}
		t, err := record.StatedEpoch(unit).Convert(v, record.Timestamp, nil)
		if err != nil {
			return text
		}
		return t.Time().Format(time.RFC3339Nano)
	}
	s := p.Source.Shape
	s.Default, s.Where = maps.Clone(s.Default), slices.Clone(s.Where)
	for column, text := range s.Default {
		s.Default[column] = written(column, text)
	}
	for i, c := range s.Where {
		s.Where[i].Values = slices.Clone(c.Values)
		for j, text := range c.Values {
			s.Where[i].Values[j] = written(c.Column, text)
		}
	}
	return s
}
