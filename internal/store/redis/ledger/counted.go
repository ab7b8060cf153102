package ledger

import (
	"context"
	"encoding/binary"
	"fmt"
	"net/url"
	"slices"

	"feeder/internal/fault"
	"feeder/internal/kind/features"
	"feeder/internal/run/catalog"
	"feeder/internal/store/redis/redisclient"
)

const (
	incrementBytes = 32
	// chunkIncrements is how many one element of a list holds.
	chunkIncrements = 4096
	// pageChunks is how many elements one command reads.
	pageChunks = 16
)

func countedID(c features.Counted) string {
	id := fmt.Sprintf("%s:%d:%s", url.QueryEscape(c.Target), c.Partition.Unix(), url.QueryEscape(c.Column))
	if c.Values {
		id += ":values"
	}
	return id
}

func (l *Ledger) incrementsKey(c features.Counted) string { return l.key("counted:" + countedID(c)) }

// Counted lists all that are kept, in no order.
func (l *Ledger) Counted(ctx context.Context) ([]features.Counted, error) {
	return readAll[features.Counted]("list what was counted", l.client.HVals(ctx, l.key("counted")))
}

// Increments returns them in the order in which they were added. A repeated call may have added one twice.
func (l *Ledger) Increments(ctx context.Context, c features.Counted) ([]features.Fingerprint, error) {
	var all []features.Fingerprint
	err := l.eachChunk(ctx, c, func(chunk []byte) bool {
		if len(chunk)%incrementBytes != 0 {
			return false
		}
		for b := range slices.Chunk(chunk, incrementBytes) {
			word := func(n int) uint64 { return binary.BigEndian.Uint64(b[8*n:]) }
			bucket := catalog.Bucket{Event: int64(word(2)), Arrival: int64(word(3))}
			all = append(all, features.Fingerprint{ID: word(0), Effect: word(1), Bucket: bucket})
		}
		return true
	})
	return all, err
}

// eachChunk reads a record a page at a time. Its function returns false for a damaged chunk.
func (l *Ledger) eachChunk(ctx context.Context, c features.Counted, read func(chunk []byte) bool) error {
	for first := int64(0); ; first += pageChunks {
		chunks, err := l.client.LRange(ctx, l.incrementsKey(c), first, first+pageChunks-1).Result()
		if err != nil {
			return failed("read what was counted", err)
		}
		for _, chunk := range chunks {
			if !read([]byte(chunk)) {
				return fault.Corrupt.Errorf("the ledger's record of what %s has counted is damaged", c.Name)
			}
		}
		if len(chunks) < pageChunks {
			return nil
		}
	}
}

// AddIncrements leaves the stored Differs as it is.
func (l *Ledger) AddIncrements(ctx context.Context, c features.Counted, increments []features.Fingerprint) error {
	if len(increments) == 0 {
		return nil
	}
	pipe := l.client.TxPipeline()
	pipe.HSetNX(ctx, l.key("counted"), countedID(c), document{c})
	pushIncrements(ctx, pipe, l.incrementsKey(c), increments)
	_, err := pipe.Exec(ctx)
	return failed("note what was counted", err)
}

// ReplaceCounted stores c with exactly these increments. With none, it forgets c.
func (l *Ledger) ReplaceCounted(ctx context.Context, c features.Counted, increments []features.Fingerprint) error {
	// The new list is made beside the old one, so that no transaction grows with it.
	key := l.incrementsKey(c)
	next := key + ":next"
	pipe := l.client.Pipeline()
	pipe.Unlink(ctx, next)
	pushIncrements(ctx, pipe, next, increments)
	_, err := pipe.Exec(ctx)
	if err != nil {
		return failed("note what was counted", err)
	}
	pipe = l.client.TxPipeline()
	if len(increments) == 0 {
		pipe.Unlink(ctx, key)
		pipe.HDel(ctx, l.key("counted"), countedID(c))
	} else {
		pipe.Rename(ctx, next, key)
		pipe.HSet(ctx, l.key("counted"), countedID(c), document{c})
	}
	_, err = pipe.Exec(ctx)
	return failed("note what was counted", err)
}

// SaveCounted stores c, and leaves its increments as they are.
func (l *Ledger) SaveCounted(ctx context.Context, c features.Counted) error {
	return failed("note what was counted", l.client.HSet(ctx, l.key("counted"), countedID(c), document{c}).Err())
}

func pushIncrements(ctx context.Context, pipe redisclient.Pipeline, key string, increments []features.Fingerprint) {
	for some := range slices.Chunk(increments, chunkIncrements) {
		chunk := make([]byte, 0, len(some)*incrementBytes)
		for _, inc := range some {
			for _, word := range [...]uint64{inc.ID, inc.Effect, uint64(inc.Bucket.Event), uint64(inc.Bucket.Arrival)} {
				chunk = binary.BigEndian.AppendUint64(chunk, word)
			}
		}
		pipe.RPush(ctx, key, chunk)
	}
}

// AddValues adds to a partition's record. ReplaceCounted forgets it.
func (l *Ledger) AddValues(ctx context.Context, c features.Counted, given []features.Given) error {
	const chunkBytes = chunkIncrements * incrementBytes
	if len(given) == 0 {
		return nil
	}
	pipe := l.client.Pipeline()
	pipe.HSetNX(ctx, l.key("counted"), countedID(c), document{c})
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
