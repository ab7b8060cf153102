// Package fallback is the last step of the ladder: a chain of precomputed lists, and the feed that
// carries them and the rules from feeder-serve to feeder-pumpkin. It links no store client.
package fallback

import (
	"fmt"
	"math"
	"slices"
	"time"

	"feeder/internal/kind/rule"
	"feeder/internal/record"
)

// Item is an entry of a list.
type Item struct {
	ID    string
	Score float64
	// Author is empty if unknown.
	Author string
	// Values follow Lists.Schema, and are nil if unknown.
	Values []record.Value
	// Others has the further names by which a rule can block its authors.
	Others []string
}

// BlockedBy reports whether a rule blocks the item or one of its authors. Nil rules block nothing.
func (i Item) BlockedBy(rules *rule.Set, scene string, now time.Time) bool {
	blocks := func(author string) bool { return rules.Blocks(i.ID, author, scene, now) }
	return rules != nil && (blocks(i.Author) || slices.ContainsFunc(i.Others, blocks))
}

// Lists is everything that the chain needs but the rules and the fixed list. It never changes once it is shared.
type Lists struct {
	Site           string
	Schema         record.Schema
	Segments       map[string][]Item
	Popular, Picks []Item
	// Known has the authors and attributes of the fixed list's items, and of pinned and inserted ones.
	Known map[string]Item
	// Deleted has those of them that the content index has deleted. The lists above are already cleaned.
	Deleted []string
	// HasAuthors says that item.author is configured.
	HasAuthors bool
	Versions   map[string]string
	// MadeAt is when the data was read. It tells a lagging replica's lists from newer ones.
	MadeAt time.Time
}

// Len counts the entries of all lists.
func (l *Lists) Len() int {
	n := len(l.Popular) + len(l.Picks)
	for _, items := range l.Segments {
		n += len(items)
	}
	return n
}

type storedLists struct {
	Site       string                  `json:"site"`
	Schema     record.Schema           `json:"schema"`
	Segments   map[string][]storedItem `json:"segments"`
	Popular    []storedItem            `json:"popular"`
	Picks      []storedItem            `json:"picks"`
	Known      map[string]storedItem   `json:"known"`
	Deleted    []string                `json:"deleted"`
	HasAuthors bool                    `json:"has_authors"`
	Versions   map[string]string       `json:"versions"`
	MadeAt     time.Time               `json:"made_at"`
}

type storedItem struct {
	ID     string   `json:"id"`
	Score  float64  `json:"score,omitempty"`
	Author string   `json:"author,omitempty"`
	Others []string `json:"others,omitempty"`
	Packed []byte   `json:"values,omitempty"`
}

// Encode returns the form that is sent and saved. Equal lists give equal bytes.
func (l *Lists) Encode() []byte {
	pack := func(item Item) storedItem {
		return storedItem{item.ID, finite(item.Score), item.Author, item.Others, record.AppendPacked(nil, item.Values)}
	}
	packAll := func(items []Item) []storedItem { return convert(items, pack) }
	return seal(listsKind, storedLists{
		Site: l.Site, Schema: l.Schema, Deleted: l.Deleted, HasAuthors: l.HasAuthors, Versions: l.Versions, MadeAt: l.MadeAt,
		Segments: convertMap(l.Segments, packAll), Popular: packAll(l.Popular), Picks: packAll(l.Picks), Known: convertMap(l.Known, pack),
	})
}

// DecodeLists refuses what is damaged, or in a newer format.
func DecodeLists(encoded []byte) (*Lists, error) {
	s, err := unseal[storedLists](listsKind, encoded)
	if err != nil {
		return nil, err
	}
	unpack := func(stored storedItem) Item {
		item := Item{ID: stored.ID, Score: stored.Score, Author: stored.Author, Others: stored.Others}
		if len(stored.Packed) > 0 && err == nil {
			if item.Values, err = record.Unpack(string(stored.Packed), s.Schema); err != nil {
				err = fmt.Errorf("the lists are damaged: item %q: %w", item.ID, err)
			}
		}
		return item
	}
	unpackAll := func(items []storedItem) []Item { return convert(items, unpack) }
	lists := &Lists{
		Site: s.Site, Schema: s.Schema, Deleted: s.Deleted, HasAuthors: s.HasAuthors, Versions: s.Versions, MadeAt: s.MadeAt,
		Segments: convertMap(s.Segments, unpackAll), Popular: unpackAll(s.Popular), Picks: unpackAll(s.Picks), Known: convertMap(s.Known, unpack),
	}
	if err != nil {
		return nil, err
	}
	return lists, nil
}

func finite(score float64) float64 {
	if math.IsNaN(score) {
		return 0
	}
	return max(-math.MaxFloat64, min(score, math.MaxFloat64))
}

func convert[A, B any](from []A, f func(A) B) (to []B) {
	for _, a := range from {
		to = append(to, f(a))
	}
	return to
}

func convertMap[A, B any](from map[string]A, f func(A) B) map[string]B {
	if from == nil {
		return nil
	}
	to := make(map[string]B, len(from))
	for key, a := range from {
		to[key] = f(a)
	}
	return to
}
