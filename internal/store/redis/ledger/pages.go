package ledger

import (
	"context"
	"slices"
)

// pageLetters is how many dead letters one command reads or writes, so that none keeps Redis from its other clients.
const pageLetters = 250

// rangeOf returns up to limit members of a sorted set, or all if that is zero, after skipping some.
func (l *Ledger) rangeOf(ctx context.Context, key string, skip, limit int64) ([]string, error) {
	var members []string
	for {
		read, size := int64(len(members)), int64(pageLetters)
		if limit > 0 {
			size = min(size, limit-read)
		}
		page, err := l.client.ZRange(ctx, key, skip+read, skip+read+size-1).Result()
		if err != nil {
			return nil, failed("read the dead letters", err)
		}
		members = append(members, page...)
		if int64(len(page)) < size || int64(len(members)) == limit {
			return members, nil
		}
	}
}

// lettersAt returns the letters in some fields of a hash, but for those that are gone.
func lettersAt[T any](ctx context.Context, l *Ledger, key string, fields []string) ([]T, error) {
	var documents []string
	for page := range slices.Chunk(fields, pageLetters) {
		stored, err := l.client.HMGet(ctx, key, page...).Result()
		if err != nil {
			return nil, failed("read the dead letters", err)
		}
		for _, value := range stored {
			if document, ok := value.(string); ok {
				documents = append(documents, document)
			}
		}
	}
	return decodeAll[T](documents)
}
