package ledger

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/redis/go-redis/v9"

	"feeder/internal/fault"
	"feeder/internal/source"
)

// saveState writes only for the lease's holder, and only over the state that it read.
var saveState = redis.NewScript(evenWhenFull + `
if redis.call('HGET', KEYS[1], 'holder') ~= ARGV[1] then return 'lost' end
local stored = redis.call('GET', KEYS[2]) or ''
if stored ~= ARGV[2] and stored ~= ARGV[3] then return 'changed' end
redis.call('SET', KEYS[2], ARGV[3])
return 'saved'`)

// State returns a sync's state, which holds its cursor, or "" if there is none.
func (l *Ledger) State(ctx context.Context) (string, error) {
	state, err := l.client.Get(ctx, l.key("cursor")).Result()
	if errors.Is(err, redis.Nil) {
		return "", nil
	}
	return state, failed("read the cursor", err)
}

// SaveState replaces the state before with after, provided that holder has the lease.
func (l *Ledger) SaveState(ctx context.Context, holder, before, after string) error {
	result, err := saveState.Run(ctx, l.client, []string{l.key("lease"), l.key("cursor")}, holder, before, after).Text()
	switch result {
	case "lost":
		return errLeaseLost
	case "changed":
		return errors.New("another attempt changed the cursor's state")
	}
	return failed("save the cursor", err)
}

// The clock keeps the sequence above writes that were in flight when Redis was lost.
var nextSequence = redis.NewScript(`
local clock = redis.call('TIME')
local last = tonumber(redis.call('HGET', KEYS[1], 'sequence')) or 0
local next = string.format('%.0f', math.max(last + 1, ARGV[1] + 1, clock[1] * 1000000 + clock[2]))
redis.call('HSET', KEYS[1], 'sequence', next)
return next`)

// Sequence returns a number above every earlier one, and above after.
func (l *Ledger) Sequence(ctx context.Context, after int64) (int64, error) {
	n, err := nextSequence.Run(ctx, l.client, []string{l.key("lease")}, after).Int64()
	return n, failed("take a sequence number", err)
}

var errLeaseLost = fault.Superseded.Errorf("this run no longer holds the pipeline's lease, as happens after a reset; start a new run, or reset it to its first task")

// Letter is a sync's dead letter. It stands for its key until a good row replaces it or the row is gone.
type Letter struct {
	DeadLetter
	// ID is made from the row's key, or from the record where it has none.
	ID string      `json:"id"`
	At source.Mark `json:"cursor,omitzero"`
	// Future says that the row is dated in the future, so the cursor has not passed it.
	Future bool `json:"future,omitempty"`
	// Scan is the last that met the row.
	Scan string `json:"scan"`
	// Held letters belong to a chunk that waits for approval.
	Held bool `json:"held,omitempty"`
	// Dropped letters are kept unlisted, so that reading the overlap does not bring them back.
	Dropped bool `json:"dropped,omitempty"`
}

// Letters are a sync's dead letters by their ID.
type Letters map[string]Letter

// Listed returns those that have not been dropped, in the order of their IDs.
func (ls Letters) Listed() []Letter {
	var listed []Letter
	for _, id := range slices.Sorted(maps.Keys(ls)) {
		if !ls[id].Dropped {
			listed = append(listed, ls[id])
		}
	}
	return listed
}

// Letters returns all of a sync's dead letters.
func (l *Ledger) Letters(ctx context.Context) (Letters, error) {
	documents, err := l.client.HVals(ctx, l.key("letters")).Result()
	if err != nil {
		return nil, failed("read the dead letters", err)
	}
	all, err := decodeAll[Letter](documents)
	letters := make(Letters, len(all))
	for _, letter := range all {
		letters[letter.ID] = letter
	}
	return letters, err
}

// UpdateLetters stores some letters and removes others by their ID.
func (l *Ledger) UpdateLetters(ctx context.Context, put []Letter, remove []string) error {
	_, err := l.client.Pipelined(ctx, func(pipe redis.Pipeliner) error {
		for _, id := range remove {
			pipe.HDel(ctx, l.key("letters"), id)
		}
		for _, letter := range put {
			pipe.HSet(ctx, l.key("letters"), letter.ID, document[Letter]{letter})
		}
		return nil
	})
	return failed("update the dead letters", err)
}
