// Package ledger keeps, in Redis, what Feeder knows about a pipeline's work: its lease,
// the plans and checkpoints of its loads, dead letters, receipts and alerts.
// It alone knows their key layout, which docs/storage.md describes.
package ledger

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

	"feeder/internal/fault"
	"feeder/internal/store/redis/redisclient"
	"feeder/internal/store/redis/redisfault"
	"feeder/internal/store/redis/rediskey"
)

// format is the version of the whole layout. It is kept with the lease, which a run takes before it writes.
const format = 1

// Ledger is one pipeline's ledger. Every method may be repeated without harm.
type Ledger struct {
	client redisclient.Client
	site   string
	prefix string
}

// New returns a pipeline's ledger. It makes no call.
func New(client redisclient.Client, site, pipeline string) *Ledger {
	// The braces put all of a ledger's keys in one cluster slot, so that a script can span them.
	return &Ledger{client: client, site: site, prefix: rediskey.Join(site, "ledger") + ":{" + url.QueryEscape(pipeline) + "}"}
}

// CheckFormat fails with fault.Refused if a newer program has taken the lease of the pipeline, or that of its events.
func (l *Ledger) CheckFormat(ctx context.Context) error {
	pipeline := &Ledger{prefix: l.prefix[:strings.IndexByte(l.prefix, '}')+1]}
	for _, part := range []*Ledger{pipeline, pipeline.Realtime()} {
		stored, err := l.client.HGet(ctx, part.key("lease"), "format").Result()
		switch {
		case errors.Is(err, redis.Nil):
		case err != nil:
			return failed("read the format", err)
		case stored != strconv.Itoa(format):
			return otherFormat(stored)
		}
	}
	return nil
}

func otherFormat(stored string) error {
	return fault.Refused.Errorf("the ledger is in format %s, and this program writes format %d: upgrade it", stored, format)
}

func (l *Ledger) key(name string) string { return l.prefix + ":" + name }

// evenWhenFull starts a script that must work when Redis is out of memory. Redis lets
// a script go on writing if its first write is one that can only free memory.
const evenWhenFull = `redis.call('HDEL', KEYS[1], '')`

func failed(doing string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s in the ledger: %w", doing, redisfault.Classify(err))
}

func decodeAll[T any](documents []string) ([]T, error) {
	values := make([]T, len(documents))
	for i, document := range documents {
		if err := json.Unmarshal([]byte(document), &values[i]); err != nil {
			return nil, fault.Corrupt.Errorf("an entry in the ledger is damaged: %w", err)
		}
	}
	return values, nil
}

// document is sent to Redis as its value's JSON.
type document[T any] struct{ value T }

func (d document[T]) MarshalBinary() ([]byte, error) { return json.Marshal(d.value) }
