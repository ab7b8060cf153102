package elasticsearch

import (
	"context"
	"fmt"
	"slices"

	"feeder/internal/fault"
)

// Confirm shows by search that a Write has arrived. It stores the probe with seq, and then must find the probe,
// exactly applied documents and tombstones with seq, and each of sample as it is. If the index is live, the
// public alias must show the sample's live documents and hide the rest.
//
// A difference is fault.Corrupt, and a replica that is behind is a transient error.
// If a higher seq has been confirmed, the error is fault.Superseded.
func (s *Store) Confirm(ctx context.Context, id string, seq int64, applied int, sample []Document) error {
	return wrap(s.confirm(ctx, id, seq, applied, sample), "confirm", s.indexName(id))
}

func (s *Store) confirm(ctx context.Context, id string, seq int64, applied int, sample []Document) error {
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
	if err := s.checkSample(ctx, written, sample, func(*Document) bool { return true }); err != nil {
		return err
	}
	v, err := s.survey(ctx)
	if err != nil {
		return err
	}
	index, own := v.find(id)
	if !own {
		return ErrIndexGone
	}
	if !index.Live {
		return nil
	}
	withProbe := append(slices.Clip(sample), Document{Key: probeKey})
	err = s.checkSample(ctx, view{name: s.alias, trailing: written.trailing}, withProbe, func(d *Document) bool { return d.state() == stateLive })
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
	w := &write{store: s, alias: name, seq: seq, docs: []Document{{Key: probeKey}}}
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
func (s *Store) checkSample(ctx context.Context, v view, sample []Document, shown func(*Document) bool) error {
	for docs := range slices.Chunk(sample, pageSize) {
		keys := make([]string, len(docs))
		for i := range docs {
			keys[i] = docs[i].Key
		}
		r, err := s.search(ctx, v, object{"query": withKeys(keys), "size": len(keys), "_source": ownField})
		if err != nil {
			return err
		}
		found := map[string]Stamp{}
		for _, h := range r.Hits.Hits {
			if found[h.ID], err = h.stamp(); err != nil {
				return err
			}
		}
		for _, doc := range docs {
			want := Stamp{Found: shown(&doc), Deleted: doc.Deleted, Hash: doc.Hash}
			if want, got := want.content(), found[doc.Key].content(); want != got {
				return fault.Corrupt.Errorf("key %q: expected %s, found %s", doc.Key, want, got)
			}
		}
	}
	return nil
}

func (s Stamp) content() string {
	switch {
	case !s.Found:
		return "nothing"
	case s.Deleted:
		return "a tombstone"
	}
	return fmt.Sprintf("a document with hash %q", s.Hash)
}
