package snapshot

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
)

// Spool keeps the numbered blocks of a snapshot where every worker can read them.
// Its errors are returned unchanged, so it decides which are transient.
type Spool interface {
	// Put stores block n, counted from 0, in place of any earlier one. It may keep data.
	Put(ctx context.Context, id string, n int, data []byte) error
	// Get returns what Put stored, or an error. It is called concurrently.
	Get(ctx context.Context, id string, n int) ([]byte, error)
}

// TempSpool returns a spool on local disk, for work that stays in one process, and the function that deletes it.
func TempSpool() (spool Spool, remove func() error, err error) {
	dir, err := os.MkdirTemp("", "feeder-spool-")
	if err != nil {
		return nil, nil, fmt.Errorf("make a spool: %w", err)
	}
	return diskSpool(dir), func() error { return os.RemoveAll(dir) }, nil
}

type diskSpool string

func (d diskSpool) Put(ctx context.Context, id string, n int, data []byte) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return os.WriteFile(d.path(id, n), data, 0o600)
}

func (d diskSpool) Get(ctx context.Context, id string, n int) ([]byte, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return os.ReadFile(d.path(id, n))
}

func (d diskSpool) path(id string, n int) string {
	return filepath.Join(string(d), fmt.Sprintf("%x-%d", id, n))
}
