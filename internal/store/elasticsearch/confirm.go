package elasticsearch

import (
	"context"
	"fmt"
	"slices"

	"feeder/internal/fault"
	"feeder/internal/kind/tags/docstore"
)

// Confirm implements docstore.Writer. A replica that is behind is a transient error.
func (s *Store) Confirm(ctx context.Context, id string, seq int64, applied int, sample []docstore.Document) (err error) {
	defer explain(&err, "confirm", s.indexName(id))
	written, err := s.viewOf(ctx, s.writeAlias(id))
	if err != nil {
		return err
	}
	// A reader that finds the probe on one copy must find the writes before it on every other.
	if written.trailing {
		if err := s.reveal(ctx, written); err != nil {
			return err
		}
	}
	if err := s.writeProbe(ctx, written.name, seq); err != nil {
		return err
	}
	if err := s.reveal(ctx, written); err != nil {
		return err
	}
	if err := s.checkCount(ctx, written, seq, applied); err != nil {
		return err
	}
	if err := s.checkSample(ctx, written, sample, func(*docstore.Document) bool { return true }); err != nil {
		return err
	}
	v, err := s.survey(ctx)
	if err != nil {
		return err
	}
	index, own := v.find(id)
	if !own {
		return docstore.ErrIndexGone
	}
	if !index.Live {
		return nil
	}
	withProbe := append(slices.Clip(sample), docstore.Document{Key: docstore.ProbeKey})
	public := view{name: s.alias, trailing: written.trailing}
	err = s.checkSample(ctx, public, withProbe, func(d *docstore.Document) bool { return stateOf(d) == stateLive })
	return wrap(err, "through", s.alias)
}

// reveal makes every earlier write searchable on every copy.
func (s *Store) reveal(ctx context.Context, v view) error {
	if err := s.refresh(ctx, v.name); err != nil {
		return err
	}
	return s.awaitReplicas(ctx, v)
}

func (s *Store) writeProbe(ctx context.Context, name string, seq int64) error {
	if err := checkSeq(seq); err != nil {
		return err
	}
	w := &write{store: s, alias: name, seq: seq, docs: []docstore.Document{{Key: docstore.ProbeKey}}}
	switch err := w.deliver(ctx, []int{0}); {
	case err != nil:
		return err
	case len(w.total.Superseded) > 0:
		return fault.Superseded.Errorf("a write later than sequence number %d has been confirmed", seq)
	case len(w.total.Rejected) > 0:
		return fault.Refused.Errorf("the probe was rejected: %s", w.total.Rejected[0].Reason)
	}
	return nil
}

func (s *Store) checkCount(ctx context.Context, v view, seq int64, applied int) error {
	withSeq := object{"term": object{seqField: seq}}
	probes, err := s.count(ctx, v, allOf(withSeq, inState(stateProbe)))
	if err != nil {
		return err
	}
	if probes != 1 {
		return fault.Corrupt.Errorf("expected 1 probe with sequence number %d, found %d", seq, probes)
	}
	found, err := s.count(ctx, v, allOf(withSeq, inState(stateLive, stateDeleted)))
	if err == nil && found != int64(applied) {
		return fault.Corrupt.Errorf("expected %d documents with sequence number %d, found %d", applied, seq, found)
	}
	return err
}

// checkSample wants a search of the view to find the documents that are shown, as they are, and none of the others.
func (s *Store) checkSample(ctx context.Context, v view, sample []docstore.Document, shown func(*docstore.Document) bool) error {
	for docs := range slices.Chunk(sample, pageSize) {
		keys := make([]string, len(docs))
		for i := range docs {
			keys[i] = docs[i].Key
		}
		r, err := s.search(ctx, v, object{"query": withKeys(keys), "size": len(keys), "_source": ownField})
		if err != nil {
			return err
		}
		found := map[string]docstore.Stamp{}
		for _, h := range r.Hits.Hits {
			if found[h.ID], err = h.stamp(); err != nil {
				return err
			}
		}
		for _, doc := range docs {
			want := docstore.Stamp{Found: shown(&doc), Deleted: doc.Deleted, Hash: doc.Hash}
			if want, got := content(want), content(found[doc.Key]); want != got {
				return fault.Corrupt.Errorf("key %q: expected %s, found %s", doc.Key, want, got)
			}
		}
	}
	return nil
}

func content(s docstore.Stamp) string {
	switch {
	case !s.Found:
		return "nothing"
	case s.Deleted:
		return "a tombstone"
	}
	return fmt.Sprintf("a document with hash %q", s.Hash)
}
