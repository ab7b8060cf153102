package elasticsearch

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/elastic/go-elasticsearch/v8/esapi"
	"github.com/tidwall/gjson"

	"feeder/internal/record"
)

// Pin names the live index and the last write that was confirmed in it. It is no snapshot: a search
// through it sees at least that write, and maybe later ones.
type Pin struct {
	// Index is an Index's ID.
	Index string `json:"index"`
	Seq   int64  `json:"seq"`
	// Columns are shared between pins, and must not be changed.
	Columns record.Schema `json:"columns"`
	// At is when the source was read for that write, which is what a sequence number tells. It is zero if there was none.
	At time.Time `json:"at,omitzero"`
}

// Version differs between two pins if a write was confirmed, or the alias moved, between them.
func (p Pin) Version() string { return p.Index + "." + strconv.FormatInt(p.Seq, 10) }

// Pin takes one call if nothing has changed since the last, and otherwise reads the mapping too.
func (s *Store) Pin(ctx context.Context) (pin Pin, err error) {
	for range getAttempts {
		if pin, err = s.pin(ctx); !errors.Is(err, errMoved) {
			break
		}
	}
	return pin, wrap(err, "read", s.alias)
}

func (s *Store) pin(ctx context.Context) (Pin, error) {
	name, seq, err := s.readProbe(ctx)
	if err != nil {
		return Pin{}, err
	}
	if last := s.pinned.Load(); last != nil && last.Seq == seq && s.indexName(last.Index) == name {
		return *last, nil
	}
	index, err := s.liveIndex(ctx)
	if err != nil {
		return Pin{}, err
	}
	if s.indexName(index.ID) != name {
		return Pin{}, errMoved
	}
	pin := Pin{Index: index.ID, Seq: seq, Columns: index.Columns}
	if seq > 0 {
		pin.At = time.UnixMicro(seq).UTC()
		s.pinned.Store(&pin)
	}
	return pin, nil
}

// readProbe returns the index behind the public alias and its probe's sequence number, or 0. A GET ignores the
// alias's filter. It is not real-time, so it finds the probe only once the writes before that can be searched.
func (s *Store) readProbe(ctx context.Context) (name string, seq int64, err error) {
	body, err := s.fetch(ctx, esapi.GetRequest{Index: s.alias, DocumentID: probeKey, Realtime: new(false), Source: []string{"false"}})
	reply := gjson.ParseBytes(body)
	switch name = reply.Get("_index").Str; {
	case errors.Is(err, ErrIndexGone):
		return "", 0, ErrNothingLive
	case err != nil && (name == "" || failureIn(err).status != http.StatusNotFound):
		return "", 0, err
	case name == "":
		return "", 0, errors.New("the answer names no index")
	}
	return name, reply.Get("_version").Int(), nil
}
