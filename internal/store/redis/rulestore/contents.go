package rulestore

import (
	"context"

	"feeder/internal/run/packed"
)

// keyed is an entry with its id.
type keyed struct {
	ID    string
	Entry entry
}

// contents is all of a store's entries, as of the moment that meta describes.
type contents struct {
	meta meta
	// parts has an entry again if it changed during the read. A stand-in is in its owner's part.
	parts packed.Parts[keyed]
}

// latest returns the last entry of each id.
func latest(part packed.List[keyed]) map[string]entry {
	entries := make(map[string]entry, part.Len())
	for k := range part.All() {
		entries[k.ID] = k.Entry
	}
	return entries
}

// contents reads everything as since does, into so many parts.
func (s *Store) contents(ctx context.Context, count int, progress func(entries int)) (contents, error) {
	read := func() (contents, error) {
		parts := make(packed.Parts[keyed], count)
		d, err := s.scan(ctx, 0, func(page []keyed) error {
			for _, k := range page {
				parts.Add(ownerOf(k.ID), k)
			}
			progress(len(page))
			return nil
		})
		return contents{d.meta, parts}, err
	}
	c, err := read()
	if err == nil && !c.addsUp() {
		return read()
	}
	return c, err
}

func (c contents) addsUp() bool {
	var digest int64
	for _, part := range c.parts {
		digest = reweigh(digest, 0, digestOf(latest(part)))
	}
	return digest == c.meta.number("digest")
}
