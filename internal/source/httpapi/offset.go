package httpapi

import (
	"context"
	"errors"
	"slices"

	"github.com/tidwall/gjson"
	"github.com/zeebo/xxh3"

	"feeder/internal/fault"
)

const (
	// tailRecords is how many records a scan remembers, to find its place by.
	tailRecords = 24
	minOverlap  = 4
	// maxShiftPages is how far to either side the tail is looked for.
	maxShiftPages = 10
	// maxStalls allows for inserts that push the records on as fast as they are read.
	maxStalls = 20
)

var errPlaceLost = errors.New("the records have moved under the offset, and those read last are not to be found, " +
	"so others could be skipped; " +
	"run again, page by token or link, or have the API sort by a key that never changes")

// seam joins pages that are asked for by offset. Records shift when earlier ones come or go,
// so each page starts a little early, and counts only if it shows where the last one ended.
type seam struct {
	// Shift is how far the offset of the next record is from the number of records read.
	Shift int64 `json:"shift,omitempty"`
	// Size is that of the largest page.
	Size int           `json:"size,omitempty"`
	Tail []fingerprint `json:"tail,omitempty"`
	// Misses counts the pages in a row that had none of the tail.
	Misses int `json:"misses,omitempty"`
	// Stalls counts the pages since the last new record that ended in the tail.
	Stalls int `json:"stalls,omitempty"`
}

// A fingerprint has the hashes of a record's key and of its whole text.
type fingerprint struct {
	Key  uint64 `json:"k"`
	Text uint64 `json:"t"`
}

func (s *scan) fingerprints(items []gjson.Result) []fingerprint {
	prints := make([]fingerprint, len(items))
	for i, item := range items {
		var key string
		for _, name := range s.decoder.want.Key {
			key += lookup(item, name).Raw + ","
		}
		if len(key) == len(s.decoder.want.Key) {
			key = item.Raw
		}
		prints[i] = fingerprint{Key: xxh3.HashString(key), Text: xxh3.HashString(item.Raw)}
	}
	return prints
}

func sameKey(a, b fingerprint) bool { return a.Key == b.Key }

func hasKey(prints []fingerprint, of fingerprint) bool {
	return slices.ContainsFunc(prints, func(other fingerprint) bool { return sameKey(other, of) })
}

func (m *seam) overlap() int {
	return min(max(m.Size/10, minOverlap), max(m.Size/2, 1), len(m.Tail))
}

// searchOffset is how far from the expected offset to look: a page back, a page on, two pages back, and so on.
func (m *seam) searchOffset() int64 {
	records := int64((m.Misses + 1) / 2 * m.Size)
	if m.Misses%2 == 1 {
		return -records
	}
	return records
}

// nextByOffset makes one attempt to read on. What it returns may have no new records.
func (s *scan) nextByOffset(ctx context.Context) (leaf, error) {
	m := &s.at.Seam
	overlap := m.overlap()
	start := max(s.at.Records+m.Shift-int64(overlap)+m.searchOffset(), 0)
	page, err := s.get(ctx, start)
	if err != nil {
		return page, err
	}
	// Keys are enough where nothing has shifted, and some APIs never send the same text twice.
	head := s.fingerprints(page.items[:min(overlap, len(page.items))])
	found := m.Misses == 0 && slices.EqualFunc(head, m.Tail[len(m.Tail)-overlap:], sameKey)
	if found {
		page = s.extend(page, overlap)
	} else if page, found = s.join(page); !found {
		return s.miss()
	}
	if len(m.Tail) > 0 && len(page.fresh) == 0 && (len(page.items) < m.Size || m.Size == 1) {
		return s.beyond(ctx, page, start)
	}
	s.pass(page, start)
	if m.Stalls > maxStalls {
		return page, errSamePage
	}
	return page, nil
}

// join keeps as fresh what follows the records already read, if the page has one of the tail.
// It goes by a record that is unchanged, since one that has changed may also have moved.
func (s *scan) join(page leaf) (_ leaf, found bool) {
	read := s.at.Seam.Tail
	page.fresh, page.tail = nil, slices.Clone(read)
	var unread []fingerprint
	for i, record := range s.fingerprints(page.items) {
		switch {
		case slices.Contains(read, record):
			// The tail keeps the API's order, also where records were inserted into it.
			page.tail = slices.Insert(page.tail, slices.Index(page.tail, record), unread...)
			unread, found = nil, true
		case found && !hasKey(read, record):
			page.fresh, unread = append(page.fresh, page.items[i]), append(unread, record)
		}
	}
	page.tail = append(page.tail, unread...)
	return page, found
}

// extend takes all of a page's records but the first few as fresh.
func (s *scan) extend(page leaf, overlap int) leaf {
	page.fresh = page.items[overlap:]
	page.tail = slices.Concat(s.at.Seam.Tail, s.fingerprints(lastOf(page.fresh, tailRecords)))
	return page
}

// beyond reads what follows a short page with nothing new. That is the end, unless the server had no room for more.
func (s *scan) beyond(ctx context.Context, last leaf, start int64) (leaf, error) {
	end := start + int64(len(last.items))
	page, err := s.get(ctx, end)
	if err != nil {
		return page, err
	}
	joined, found := s.join(page)
	if len(last.items) < s.at.Seam.Size && (len(page.items) == 0 || found && len(joined.fresh) == 0) {
		return leaf{}, nil
	}
	// This page has no overlap, so it counts only if the one before is still in its place.
	again, err := s.get(ctx, start)
	if err != nil {
		return again, err
	}
	if !slices.EqualFunc(s.fingerprints(again.items), s.fingerprints(last.items), sameKey) {
		s.pass(last, start)
		return leaf{next: onward{more: true}}, nil
	}
	page = s.extend(page, 0)
	s.pass(page, end)
	return page, nil
}

// pass moves the seam to the end of a page that was read from start.
func (s *scan) pass(page leaf, start int64) {
	m := &s.at.Seam
	m.Shift = start + int64(len(page.items)-len(page.fresh)) - s.at.Records
	m.Size, m.Misses = max(m.Size, len(page.items)), 0
	m.Stalls++
	if len(page.fresh) > 0 {
		m.Stalls = 0
	}
	m.Tail = lastOf(page.tail, tailRecords)
}

func lastOf[T any](all []T, n int) []T { return all[max(len(all)-n, 0):] }

func (s *scan) miss() (leaf, error) {
	s.at.Seam.Misses++
	switch {
	case s.at.Seam.Misses <= 2*maxShiftPages:
		return leaf{next: onward{more: true}}, nil
	case s.snapshot:
		// A snapshot that is tried again starts from the first page. Any other scan would resume here.
		return leaf{}, errPlaceLost
	}
	return leaf{}, fault.BadInput.Errorf("%w", errPlaceLost)
}
