package snapshot

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
)

// Spool keeps the numbered blocks of a snapshot. Its errors are returned unchanged, so it decides which are transient.
type Spool interface {
	// Put stores block n, counted from 0, in place of any earlier one. It may keep data.
	Put(ctx context.Context, id string, n int, data []byte) error
	// Get returns what Put stored, or an error. It is called concurrently.
	Get(ctx context.Context, id string, n int) ([]byte, error)
}

// TempSpool returns a spool in os.TempDir, and the function that deletes it.
func TempSpool() (spool Spool, remove func() error, err error) {
	file, err := os.CreateTemp("", "feeder-spool-")
	if err != nil {
		return nil, nil, noRoom(err)
	}
	// A file with no name does not outlast a worker that is killed.
	if err := os.Remove(file.Name()); err != nil {
		return nil, nil, errors.Join(err, file.Close())
	}
	return &diskSpool{file: file, blocks: map[blockName]extent{}}, file.Close, nil
}

func noRoom(err error) error {
	return fmt.Errorf("keep a copy of the source on the worker's disk: %w (set TMPDIR to a folder with room for it)", err)
}

type diskSpool struct {
	file *os.File

	mu     sync.Mutex
	size   int64
	blocks map[blockName]extent
}

type blockName struct {
	id string
	n  int
}

type extent struct {
	offset int64
	length int
}

func (d *diskSpool) Put(ctx context.Context, id string, n int, data []byte) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if _, err := d.file.WriteAt(data, d.size); err != nil {
		return noRoom(err)
	}
	d.blocks[blockName{id, n}] = extent{d.size, len(data)}
	d.size += int64(len(data))
	return nil
}

func (d *diskSpool) Get(ctx context.Context, id string, n int) ([]byte, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	d.mu.Lock()
	at, found := d.blocks[blockName{id, n}]
	d.mu.Unlock()
	if !found {
		return nil, fmt.Errorf("the copy of the source has no block %d", n)
	}
	data := make([]byte, at.length)
	if _, err := d.file.ReadAt(data, at.offset); err != nil {
		return nil, fmt.Errorf("read the copy of the source: %w", err)
	}
	return data, nil
}
