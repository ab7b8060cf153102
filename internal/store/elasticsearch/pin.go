package elasticsearch

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/elastic/go-elasticsearch/v8/esapi"
	"github.com/tidwall/gjson"

	"feeder/internal/kind/tags/docstore"
)

// Pin implements docstore.Reader. It takes one call if nothing has changed since the last, and otherwise reads the mapping too.
func (s *Store) Pin(ctx context.Context) (pin docstore.Pin, err error) {
	for range getAttempts {
		if pin, err = s.pin(ctx); !errors.Is(err, errMoved) {
			break
		}
	}
	return pin, wrap(err, "read", s.alias)
}

func (s *Store) pin(ctx context.Context) (docstore.Pin, error) {
	name, seq, err := s.readProbe(ctx)
	if err != nil {
		return docstore.Pin{}, err
	}
	if last := s.pinned.Load(); last != nil && last.Seq == seq && s.indexName(last.Index) == name {
		return *last, nil
	}
	index, err := s.liveIndex(ctx)
	if err != nil {
		return docstore.Pin{}, err
	}
	if s.indexName(index.ID) != name {
		return docstore.Pin{}, errMoved
	}
	pin := docstore.Pin{Index: index.ID, Seq: seq, Columns: index.Columns}
	if seq > 0 {
		pin.At = time.UnixMicro(seq).UTC()
		s.pinned.Store(&pin)
	}
	return pin, nil
}

// readProbe returns the index behind the public alias and its probe's sequence number, or 0. A GET ignores the
// alias's filter. It is not real-time, so it finds the probe only once the writes before that can be searched.
func (s *Store) readProbe(ctx context.Context) (name string, seq int64, err error) {
	body, err := s.fetch(ctx, esapi.GetRequest{Index: s.alias, DocumentID: docstore.ProbeKey, Realtime: new(false), Source: []string{"false"}})
	reply := gjson.ParseBytes(body)
	switch name = reply.Get("_index").Str; {
	case errors.Is(err, docstore.ErrIndexGone):
		return "", 0, docstore.ErrNothingLive
	case err != nil && (name == "" || failureIn(err).status != http.StatusNotFound):
		return "", 0, err
	case name == "":
		return "", 0, errors.New("the answer names no index")
	}
	return name, reply.Get("_version").Int(), nil
}
