// Package file is the driver for files on any object store: one file, a directory
// of parts, numbered shards, or the newest ready one of a table's partitions.
package file

import (
	"path/filepath"

	"feeder/internal/blob"
	"feeder/internal/blob/resolve"
	"feeder/internal/config"
	"feeder/internal/fault"
	"feeder/internal/source"
	"feeder/internal/source/file/partition"
	"feeder/internal/source/format"
	"feeder/internal/source/format/table"
	"feeder/internal/spec"
)

// Source finds inputs among files, which Parts reads. It keeps no state between calls.
type Source struct {
	*format.Parts
	spec     spec.Source
	calendar partition.Calendar
}

var _ source.Source = (*Source)(nil)

// Open is the driver. The config supplies only an object store's connection, and may be nil.
func Open(cfg *config.Config, p spec.Pipeline) (source.Feed, error) {
	s, err := Connect(cfg, p.Source, p.Covers)
	return NewFeed(s), err
}

// Connect is New, on the store that the source's URL names.
func Connect(cfg *config.Config, src spec.Source, covers spec.Covers) (*Source, error) {
	store, err := resolve.Store(cfg, src.File, src.Connection)
	if err != nil {
		return nil, err
	}
	return New(store, src, covers)
}

// New checks the settings. It does not look at the files.
func New(store blob.Store, src spec.Source, covers spec.Covers) (*Source, error) {
	if src.File == "" {
		return nil, fault.Config.Errorf("the source has no `file:`")
	}
	files := table.Files{Store: store, Root: src.Root, Scheme: blob.Scheme(src.File)}
	if files.Scheme != "" {
		src.File = files.Path(src.File)
	}
	src.File = filepath.Clean(src.File)
	parts, err := format.New(files, src)
	if err != nil {
		return nil, err
	}
	zone, err := format.LoadZone(covers.Zone)
	return &Source{Parts: parts, spec: src, calendar: partition.Calendar{Covers: covers, Zone: zone}}, err
}
