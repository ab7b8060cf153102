package data

import (
	"time"
	"unique"

	"feeder/internal/kind/tags/docstore"
	"feeder/internal/record"
	"feeder/serving/cache"
)

// key is that of every cache: something named within one version of one pipeline.
type key struct {
	scope
	name string
}

// scope is a handle so that a key is quick to hash.
type scope = unique.Handle[scopeValue]

type scopeValue struct {
	pipeline, version string
	ttl               time.Duration
}

func scopeOf(ref Ref, ttl time.Duration) scope {
	return unique.Make(scopeValue{ref.Pipeline, ref.ID, ttl})
}

func keysIn(s scope, names []string) []key {
	keys := make([]key, len(names))
	for i, name := range names {
		keys[i] = key{s, name}
	}
	return keys
}

func namesOf(keys []key) []string {
	names := make([]string, len(keys))
	for i, k := range keys {
		names[i] = k.name
	}
	return names
}

// What a record.Value and a Hit take, besides the text that they point to.
const (
	valueBytes = 32
	hitBytes   = 24
)

func (r *Reader) openCaches() {
	bytes := r.settings.Cache.Bytes
	r.rows = newCache(bytes*60/100, func(row []record.Value) (size int) {
		for _, v := range row {
			size += valueBytes + 8 + v.Size()
		}
		return size
	})
	r.searches = newCache(bytes*20/100, func(s searched) int { return sizeOf(s.hits) + s.query.size() })
	r.lists = newCache(bytes*10/100, sizeOf)
	r.presence = newCache(bytes*10/100, func(docstore.Presence) int { return 0 })
}

func newCache[V any](bytes int64, size func(V) int) cache.Cache[key, V] {
	return cache.New(cache.Options[key, V]{
		Bytes: bytes,
		Size:  func(k key, v V) int { return len(k.name) + size(v) },
		TTL:   func(k key) time.Duration { return k.Value().ttl },
	})
}

func sizeOf(hits []Hit) (size int) {
	for _, hit := range hits {
		size += hitBytes + 8 + len(hit.ID)
	}
	return size
}

type anyCache interface {
	Flush()
	Close()
	Stats() cache.Stats
}

func (r *Reader) caches() map[string]anyCache {
	return map[string]anyCache{"features": r.rows, "lists": r.lists, "searches": r.searches, "deletions": r.presence}
}

// Flush empties the caches.
func (r *Reader) Flush() {
	for _, c := range r.caches() {
		c.Flush()
	}
}

// Caches reports on each cache, by name.
func (r *Reader) Caches() map[string]cache.Stats {
	stats := map[string]cache.Stats{}
	for name, c := range r.caches() {
		stats[name] = c.Stats()
	}
	return stats
}
