package data

import (
	"context"

	"feeder/internal/spec"
)

// A kind is what differs in how the kinds of pipeline are read.
type kind struct {
	// pointer is the connection that says which version is live.
	pointer string
	// live asks for that version, and at describes one that another process has pinned.
	live func(context.Context, *pipeline) (*Version, error)
	at   func(context.Context, *pipeline, Ref) (*Version, error)
	// warm reads from a new version what is hottest in the old one. It stops at the first failure.
	warm func(ctx context.Context, from, to *Version) error
	// search is nil for a kind that is read by key.
	search func(context.Context, *Version, Query) ([]Hit, error)
}

func (r *Reader) kindOf(p spec.Pipeline) kind {
	switch p.Kind {
	case spec.Tags:
		return kind{pointer: p.Target.Connection, live: r.liveIndex, at: r.indexAt, warm: r.warmSearches, search: searchTags}
	case spec.Vectors:
		return kind{pointer: p.Target.Catalog, live: r.liveVersion, at: r.versionAt, warm: r.warmSearches, search: searchVectors}
	case spec.Lists:
		return kind{pointer: p.Target.Connection, live: r.liveVersion, at: r.versionAt, warm: r.warmLists}
	default:
		return kind{pointer: p.Target.Connection, live: r.liveVersion, at: r.versionAt, warm: r.warmRows}
	}
}
