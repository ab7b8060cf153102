package tagstore

import (
	"context"
	"iter"
)

// Absent yields the documents and tombstones of the index from whose keys the index in has neither.
// progress is told from time to time how many of the former have been compared.
func (s *Store) Absent(ctx context.Context, from, in string, progress func(done int)) iter.Seq2[Stamp, error] {
	return func(yield func(Stamp, error) bool) {
		next, stop := iter.Pull2(s.Scan(ctx, in))
		defer stop()
		other, otherErr, more := next()
		compared := 0
		for stamp, err := range s.Scan(ctx, from) {
			for err == nil && otherErr == nil && more && other.Key < stamp.Key {
				other, otherErr, more = next()
			}
			if err == nil {
				err = otherErr
			}
			if err != nil {
				yield(Stamp{}, err)
				return
			}
			compared++
			if compared%pageSize == 0 {
				progress(compared)
			}
			if other.Key != stamp.Key && !yield(stamp, nil) {
				return
			}
		}
	}
}
