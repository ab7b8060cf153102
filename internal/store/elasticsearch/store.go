// Package elasticsearch keeps documents in Elasticsearch or OpenSearch. It alone knows the layout
// of the indices, which docs/index-layout.md describes.
package elasticsearch

import (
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
