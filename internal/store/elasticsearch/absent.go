package elasticsearch

import (
	"context"
	"iter"

	"feeder/internal/kind/tags/docstore"
)

// Absent implements docstore.Inspector.
func (s *Store) Absent(ctx context.Context, from, in string, progress func(done int)) iter.Seq2[docstore.Stamp, error] {
	return func(yield func(docstore.Stamp, error) bool) {
		read := 0
		// A rebuild is the remedy for a damaged index, so a document that does not know its own key is passed over.
		outline := func(h hit) (docstore.Stamp, error) {
			read++
			if read%pageSize == 0 {
				progress(read)
			}
			return docstore.Stamp{Key: h.ID, Found: h.key() == h.ID, Deleted: state(h.own().Get("state").Str) == stateDeleted}, nil
		}
		next, stop := iter.Pull2(s.scanWith(ctx, in, outline))
		defer stop()
		other, otherErr, more := next()
		for stamp, err := range s.scanWith(ctx, from, outline) {
			for err == nil && otherErr == nil && more && other.Key < stamp.Key {
				other, otherErr, more = next()
			}
			if err == nil {
				err = otherErr
			}
			if err != nil {
				yield(docstore.Stamp{}, err)
				return
			}
			if other.Key != stamp.Key && !yield(stamp, nil) {
				return
			}
		}
	}
}
