// Package ledger keeps, in Redis, what Feeder knows about a pipeline's work: its lease,
// the plans and checkpoints of its loads, dead letters, receipts and alerts.
// It alone knows their key layout, which docs/contributing/storage.md describes.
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

func decode[T any](document string) (none T, _ error) {
	var value T
	if err := json.Unmarshal([]byte(document), &value); err != nil {
		return none, fault.Corrupt.Errorf("an entry in the ledger is damaged: %w", err)
	}
	return value, nil
}

func decodeAll[T any](documents []string) (_ []T, err error) {
	values := make([]T, len(documents))
	for i, document := range documents {
		if values[i], err = decode[T](document); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// readOne decodes the document in a reply. If there is none, it returns the zero value and missing, which may be nil.
func readOne[T any](doing string, reply *redis.StringCmd, missing error) (none T, _ error) {
	switch err := reply.Err(); {
	case errors.Is(err, redis.Nil):
		return none, missing
	case err != nil:
		return none, failed(doing, err)
	}
	return decode[T](reply.Val())
}

// readAll decodes the documents in a reply.
func readAll[T any](doing string, reply *redis.StringSliceCmd) ([]T, error) {
	if err := reply.Err(); err != nil {
		return nil, failed(doing, err)
	}
	return decodeAll[T](reply.Val())
}

// document is sent to Redis as its value's JSON.
type document struct{ value any }

func (d document) MarshalBinary() ([]byte, error) { return json.Marshal(d.value) }
