// Package disksort groups any number of entries by key, in flat memory.
package disksort

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"os"
	"strings"

	"github.com/lanrat/extsort"
	"golang.org/x/sync/errgroup"
)

const chunkEntries = 20_000

// Entry is a payload under a key.
type Entry struct {
	Key     string
	Payload []byte
	order   uint64
	// parked says that Payload only tells where an overflow has the real one.
	parked bool
}

// Group calls produce, and then consume once for each entry that it added: by the keys' bytes,
// and within a key in the order of adding. An entry must not change once it is added.
// Its files go to os.TempDir.
func Group(ctx context.Context, produce func(ctx context.Context, add func(Entry)) error, consume func(Entry) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	input := make(chan Entry, 1024)
	config := &extsort.Config{ChunkSize: chunkEntries, NumWorkers: 1, SortedChanBuffSize: 1024, TempFilesDir: os.TempDir()}
	sorter, sorted, failed := extsort.Generic(input, decode, encode, compare, config)
	var large overflow
	defer large.close()
	group, ctx := errgroup.WithContext(ctx)
	// Input is closed only if it is whole, so that a part of it is never consumed as if it were all.
	group.Go(func() error {
		var order uint64
		var parking error
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		err := produce(ctx, func(e Entry) {
			order++
			// A key may be cut from a large row, which it would keep in memory.
			e.Key, e.order = strings.Clone(e.Key), order
			if err := large.park(&e); err != nil {
				parking = err
				stop()
				return
			}
			select {
			case input <- e:
			case <-ctx.Done():
			}
		})
		if err = cmp.Or(parking, err, ctx.Err()); err == nil {
			close(input)
		}
		return err
	})
	group.Go(func() error {
		sorter.Sort(ctx)
		for e := range sorted {
			if err := large.fetch(&e); err != nil {
				return err
			}
			if err := consume(e); err != nil {
				return err
			}
		}
		return <-failed
	})
	return group.Wait()
}

func compare(a, b Entry) int {
	return cmp.Or(strings.Compare(a.Key, b.Key), cmp.Compare(a.order, b.order))
}

// A header has the order, the length of the key, and whether the payload is parked.
const headerBytes = 13

func encode(e Entry) ([]byte, error) {
	data := make([]byte, headerBytes, headerBytes+len(e.Key)+len(e.Payload))
	binary.LittleEndian.PutUint64(data, e.order)
	binary.LittleEndian.PutUint32(data[8:], uint32(len(e.Key)))
	if e.parked {
		data[12] = 1
	}
	return append(append(data, e.Key...), e.Payload...), nil
}

func decode(data []byte) (Entry, error) {
	if len(data) < headerBytes || len(data) < headerBytes+int(binary.LittleEndian.Uint32(data[8:])) {
		return Entry{}, errors.New("a temporary file of the sort is damaged")
	}
	keyEnd := headerBytes + int(binary.LittleEndian.Uint32(data[8:]))
	return Entry{
		Key: string(data[headerBytes:keyEnd]), Payload: append([]byte(nil), data[keyEnd:]...),
		order: binary.LittleEndian.Uint64(data), parked: data[12] == 1,
	}, nil
}
