package versions

import (
	"context"
	"encoding/binary"
	"fmt"

	"feeder/activities/step"
	"feeder/internal/record"
	"feeder/internal/run/disksort"
	"feeder/internal/source"
	"feeder/internal/store/redis/ledger"
)

// A deduper sorts a whole input by key, on disk, and tells the last row of each key from the others.
type deduper struct {
	// payload appends what last needs of a row. It may be nil.
	payload func(dst []byte, row record.Row) []byte
	// last is given each key once, in the order of their bytes, and superseded each row that gave way. Either may be nil.
	last       func(key string, payload []byte) error
	superseded func(position int64)
}

const (
	positionBytes = 8
	// reportKeys is how many sorted keys count as progress.
	reportKeys = 1 << 14
)

func dedupe(ctx context.Context, a *step.Attempt, j job, commit commit, how deduper) (found ledger.Deduplicated, err error) {
	read := func(ctx context.Context, add func(disksort.Entry)) error {
		return scan(ctx, a, j, commit, func(row record.Row) {
			payload := binary.BigEndian.AppendUint64(make([]byte, 0, 2*positionBytes), uint64(row.Position))
			if how.payload != nil {
				payload = how.payload(payload, row)
			}
			add(disksort.Entry{Key: row.Key, Payload: payload})
		})
	}
	var (
		held   disksort.Entry
		sorted int
		report = a.ReportRows("going through the sorted keys")
	)
	release := func() error {
		if held.Key == "" || how.last == nil {
			return nil
		}
		return how.last(held.Key, held.Payload[positionBytes:])
	}
	err = disksort.Group(ctx, read, func(e disksort.Entry) (err error) {
		sorted++
		if sorted%reportKeys == 0 {
			report(sorted)
		}
		if e.Key != held.Key {
			err = release()
			held = e
			return err
		}
		found.Duplicates++
		if how.superseded != nil {
			how.superseded(positionOf(held))
		}
		if found.FirstDuplicate == "" {
			found.FirstDuplicate = describeDuplicate(j.plan, e.Key, positionOf(held), positionOf(e))
		}
		held = e
		return nil
	})
	if err != nil {
		return found, err
	}
	return found, release()
}

func positionOf(e disksort.Entry) int64 { return int64(binary.BigEndian.Uint64(e.Payload)) }

func describeDuplicate(plan source.Plan, key string, first, second int64) string {
	return fmt.Sprintf("%s and %s: key %q", plan.Locate(first), plan.Locate(second), key)
}
