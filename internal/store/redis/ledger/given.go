package ledger

import (
	"context"
	"encoding/binary"

	"feeder/internal/kind/features"
)

// AddValues adds to a partition's record. ReplaceCounted forgets it.
func (l *Ledger) AddValues(ctx context.Context, c features.Counted, given []features.Given) error {
	const chunkBytes = chunkIncrements * incrementBytes
	if len(given) == 0 {
		return nil
	}
	pipe := l.client.Pipeline()
	pipe.HSetNX(ctx, l.key("counted"), countedID(c), document[features.Counted]{c})
	var chunk []byte
	for i, g := range given {
		chunk = binary.BigEndian.AppendUint16(chunk, uint16(len(g.Key)))
		chunk = binary.BigEndian.AppendUint16(chunk, uint16(len(g.Values)))
		chunk = append(chunk, g.Key...)
		for _, value := range g.Values {
			chunk = binary.BigEndian.AppendUint64(chunk, value)
		}
		if len(chunk) >= chunkBytes || i == len(given)-1 {
			pipe.RPush(ctx, l.incrementsKey(c), chunk)
			chunk = nil
		}
	}
	_, err := pipe.Exec(ctx)
	return failed("note what was counted", err)
}

// EachValue calls visit for each fingerprint in a partition's record.
func (l *Ledger) EachValue(ctx context.Context, c features.Counted, visit func(key string, value uint64)) error {
	const header = 4
	return l.eachChunk(ctx, c, func(chunk []byte) bool {
		for len(chunk) >= header {
			values := header + int(binary.BigEndian.Uint16(chunk))
			end := values + 8*int(binary.BigEndian.Uint16(chunk[2:]))
			if end > len(chunk) {
				return false
			}
			key := string(chunk[header:values])
			for at := values; at < end; at += 8 {
				visit(key, binary.BigEndian.Uint64(chunk[at:]))
			}
			chunk = chunk[end:]
		}
		return len(chunk) == 0
	})
}
