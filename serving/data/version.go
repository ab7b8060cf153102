package data

import (
	"context"
	"sync/atomic"
	"time"

	"feeder/internal/kind/features"
	"feeder/internal/kind/tags/docstore"
	"feeder/internal/record"
	"feeder/internal/run/catalog"
	"feeder/internal/run/dataset"
	"feeder/internal/spec"
)

// Ref names a pinned version to another process.
type Ref struct {
	Pipeline, ID string
	// Index is set for tags.
	Index docstore.Pin
}

// Version is a pinned version of a pipeline. It never changes.
type Version struct {
	Ref
	// Schema is that of the rows read or, for tags and vectors, of the columns that a search can filter by.
	Schema record.Schema
	// Catalog is nil for tags.
	Catalog *catalog.Version

	of *pipeline
	// shared is for what many requests read, and personal for a user's row, whose events must show at once.
	shared, personal scope
	overall          atomic.Pointer[[]Hit]
}

// Outline returns the pipeline's settings.
func (v *Version) Outline() *spec.Pipeline { return &v.of.Pipeline }

func (r *Reader) describe(p *pipeline, c *catalog.Version) *Version {
	v := r.version(p, Ref{Pipeline: p.Name, ID: c.ID})
	v.Catalog, v.Schema = c, features.ServedSchema(c)
	if c.Realtime != nil {
		v.shared, v.personal = scopeOf(v.Ref, r.settings.Cache.EventsTTL), scopeOf(v.Ref, 0)
	}
	return v
}

func (r *Reader) describeIndex(p *pipeline, pin docstore.Pin) *Version {
	v := r.version(p, Ref{Pipeline: p.Name, ID: pin.Version(), Index: pin})
	v.Schema = pin.Columns
	return v
}

func (r *Reader) version(p *pipeline, ref Ref) *Version {
	s := scopeOf(ref, r.settings.Cache.TTL)
	return &Version{Ref: ref, of: p, shared: s, personal: s}
}

func (r *Reader) live(ctx context.Context, p *pipeline) (v *Version, err error) {
	err = r.guarded(ctx, p, p.pinGuard, 1, func(ctx context.Context) error {
		v, err = p.kind.live(ctx, p)
		return err
	})
	return v, err
}

func (r *Reader) liveVersion(ctx context.Context, p *pipeline) (*Version, error) {
	c, err := p.store.Versions.Live(ctx)
	if err != nil {
		return nil, err
	}
	return r.describe(p, c), nil
}

func (r *Reader) liveIndex(ctx context.Context, p *pipeline) (*Version, error) {
	pin, err := p.store.Index.Pin(ctx)
	if err != nil {
		return nil, err
	}
	return r.describeIndex(p, pin), nil
}

// Pin returns the version that a request should read. While the store cannot say, it is the last one known.
func (r *Reader) Pin(ctx context.Context, name string) (*Version, error) {
	p, err := r.pipeline(name)
	if err != nil {
		return nil, err
	}
	return p.pinner.pin(ctx, true)
}

// Follow is Pin for work in the background, which is not traffic and so is no reason to warm a version.
func (r *Reader) Follow(ctx context.Context, name string) (*Version, error) {
	p, err := r.pipeline(name)
	if err != nil {
		return nil, err
	}
	return p.pinner.pin(ctx, false)
}

// Fresh returns what Pin would, if that needs no wait, and otherwise nil. It then starts the read that Pin will wait for.
func (r *Reader) Fresh(name string) *Version {
	if p := r.pipelines[name]; p != nil {
		return p.pinner.fresh()
	}
	return nil
}

// Unpin makes the next Pin of each pipeline ask its store, and take the answer at once.
func (r *Reader) Unpin() {
	for _, p := range r.pipelines {
		p.pinner.unpin()
	}
}

// Pinned returns the version last pinned of each pipeline that has one.
func (r *Reader) Pinned() []*Version {
	var versions []*Version
	for _, p := range r.pipelines {
		if v := p.pinner.last(); v != nil {
			versions = append(versions, v)
		}
	}
	return versions
}

// At returns the version that another process has pinned.
func (r *Reader) At(ctx context.Context, ref Ref) (*Version, error) {
	p, err := r.pipeline(ref.Pipeline)
	if err != nil {
		return nil, err
	}
	// This process follows the live version too, so that it has warmed one by the time that it is asked for it.
	p.pinner.fresh()
	if v := p.pinner.recall(ref.ID); v != nil {
		return v, nil
	}
	return p.kind.at(ctx, p, ref)
}

func (r *Reader) indexAt(_ context.Context, p *pipeline, ref Ref) (*Version, error) {
	return r.describeIndex(p, ref.Index), nil
}

func (r *Reader) versionAt(ctx context.Context, p *pipeline, ref Ref) (*Version, error) {
	var c catalog.Catalog
	err := r.guarded(ctx, p, p.pinGuard, 1, func(ctx context.Context) (err error) {
		c, err = p.store.Versions.Catalog(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	if c.Find(ref.ID) == nil {
		return nil, dataset.ErrVersionGone
	}
	return p.pinner.remember(r.describe(p, c.Find(ref.ID))), nil
}

// Since returns when the version was published or, for tags, last changed. It is zero if that is not known.
func (v *Version) Since() time.Time {
	if v.Catalog == nil {
		return v.Index.At
	}
	return v.Catalog.PublishedAt
}
