package snapshot

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"feeder/internal/source"
)

// Digest scans the feed, and hashes the rows as a load would read them. That takes a pass over
// the spool: until the last page has settled the types, a value's form depends on its page.
func (s *Source) Digest(ctx context.Context, in source.Input, progress source.Progress) (string, error) {
	plan, err := s.Plan(ctx, in, s.want, progress)
	if err != nil {
		return "", err
	}
	var sum unordered
	sum.add(fmt.Appendf(nil, "%q", slices.Sorted(slices.Values(plan.Schema.Names()))))
	var buf []byte
	for batch, err := range s.opener(plan, progress).Batches(ctx, plan, 0, len(plan.Shards)) {
		if err != nil {
			return "", err
		}
		for _, row := range batch.Rows {
			// Schema.Hash is a sum over cells. Added up as it is, it would miss two rows trading values.
			buf = binary.LittleEndian.AppendUint64(buf[:0], plan.Schema.Hash(row.Values))
			sum.add(buf)
		}
		for _, reject := range batch.Rejects {
			// The excerpt follows the order of the columns, so it counts only where no key tells rejects apart.
			if len(reject.Key) > 0 {
				reject.Record = ""
			}
			buf = fmt.Appendf(buf[:0], "%q %q %q %q", reject.Key, reject.Column, reject.Reason, reject.Record)
			sum.add(buf)
		}
	}
	digest := xxh3.Uint128(sum).Bytes()
	return hex.EncodeToString(digest[:]), nil
}

// unordered hashes a multiset.
type unordered xxh3.Uint128

func (u *unordered) add(member []byte) {
	h := xxh3.Hash128(member)
	u.Hi, u.Lo = u.Hi+h.Hi, u.Lo+h.Lo
}
