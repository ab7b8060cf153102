// Package elasticsearch keeps documents in Elasticsearch or OpenSearch. It alone knows the layout
// of the indices, which docs/contributing/storage.md describes.
package elasticsearch

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"feeder/internal/kind/tags/docstore"
)

// Store is the indices of one name at one site. It is safe for concurrent use.
type Store struct {
	transport esapi.Transport
	alias     string
	// firstPause is the wait after a first 429. Each later one is twice as long.
	firstPause time.Duration
	// replicaPolls is how often one call asks again whether the replicas have caught up.
	replicaPolls int
	// pinned is the last Pin, which spares the next one the mapping.
	pinned atomic.Pointer[docstore.Pin]
}

var _ docstore.Store = (*Store)(nil)

// New returns the store of that site and name. It sends nothing.
func New(transport esapi.Transport, site, name string) *Store {
	return &Store{
		transport:    transport,
		alias:        "feeder." + namePart(site, maxNamePart) + "." + namePart(name, maxNamePart),
		firstPause:   100 * time.Millisecond,
		replicaPolls: replicaPolls,
	}
}

// Alias implements docstore.Indices.
func (s *Store) Alias() string { return s.alias }

func (s *Store) indexName(id string) string { return s.alias + "." + namePart(id, maxIDPart) }

// writeAlias is how the store addresses an index's documents, for reads too: the alias
// goes when the index does, so a namesake that takes its place is never mistaken for it.
func (s *Store) writeAlias(id string) string { return s.indexName(id) + ".write" }

// A site, a name and an id of these lengths make a write alias of the 255 bytes allowed.
const (
	maxNamePart = 90
	maxIDPart   = 60
)

// namePart spells text with what an index name and a URL both allow, and without dots.
func namePart(text string, limit int) string {
	var part []byte
	for _, c := range []byte(text) {
		if 'a' <= c && c <= 'z' || '0' <= c && c <= '9' || c == '-' || c == '_' {
			part = append(part, c)
		} else {
			part = fmt.Appendf(part, "~%02x", c)
		}
	}
	if len(part) <= limit {
		return string(part)
	}
	// No escaped text holds two tildes in a row.
	sum := sha256.Sum256([]byte(text))
	suffix := "~~" + hex.EncodeToString(sum[:16])
	return string(part[:limit-len(suffix)]) + suffix
}
