package rulestore

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"io"
	"strconv"

	"feeder/internal/fault"
)

const (
	// heldChunk is how many bytes of a held plan one command carries.
	heldChunk = 256 << 10
	// sliceUnits is how many of its units are encoded together.
	sliceUnits = 1000
)

// planSlice is a plan with only some of its units. A held plan is a gob stream of one or more, cut into chunks.
type planSlice struct {
	Report    Report
	Units     []unit
	OnlyLifts bool
}

func (p *plan) slices(yield func(planSlice) bool) {
	slice := planSlice{Report: p.Report, OnlyLifts: p.OnlyLifts}
	for u := range p.Units.All() {
		if len(slice.Units) == sliceUnits {
			if !yield(slice) {
				return
			}
			slice.Units = nil
		}
		slice.Units = append(slice.Units, u)
	}
	yield(slice)
}

var stageHold = script(inTurn(`return redis.call('HSET', STAGED, ARGV[3], ARGV[4])`))

// stage stores a plan where commitHold finds it.
func (r *reconciler) stage(ctx context.Context, p *plan) (chunks int, _ error) {
	var encoded bytes.Buffer
	send := func(least int) error {
		for ; encoded.Len() >= least; chunks++ {
			if err := r.run(ctx, stageHold, r.args(chunks, encoded.Next(heldChunk))...).Err(); err != nil {
				return r.failed("store the held snapshot", err)
			}
			r.advance(1)
		}
		return nil
	}
	encoder := gob.NewEncoder(&encoded)
	for slice := range p.slices {
		if err := encoder.Encode(slice); err != nil {
			return 0, err
		}
		if err := send(heldChunk); err != nil {
			return 0, err
		}
	}
	err := send(1)
	return chunks, err
}

func (r *reconciler) loadHeld(ctx context.Context, chunks int) (*plan, error) {
	reader := &chunkReader{chunks: chunks, fetch: func(i int) ([]any, error) {
		r.advance(1)
		return r.client.HMGet(ctx, r.keys[heldKey], strconv.Itoa(i)).Result()
	}}
	decoder := gob.NewDecoder(reader)
	var p plan
	for first := true; ; first = false {
		var slice planSlice
		switch err := decoder.Decode(&slice); {
		case reader.failure != nil:
			return nil, r.failed("read the held snapshot", reader.failure)
		case errors.Is(err, io.EOF) && !first:
			return &p, nil
		case err != nil:
			return nil, fault.Corrupt.Errorf("%s: the held snapshot is damaged or gone; run the pipeline again: %w", r.name, err)
		}
		p.Report, p.OnlyLifts = slice.Report, slice.OnlyLifts
		for _, u := range slice.Units {
			p.Units.Add(u)
		}
	}
}

// chunkReader reads a held plan's chunks in turn.
type chunkReader struct {
	fetch        func(chunk int) ([]any, error)
	chunks, next int
	unread       string
	// failure is that of Redis, as opposed to damage.
	failure error
}

func (c *chunkReader) Read(to []byte) (int, error) {
	if c.unread == "" {
		if c.next == c.chunks {
			return 0, io.EOF
		}
		var values []any
		if values, c.failure = c.fetch(c.next); c.failure != nil {
			return 0, c.failure
		}
		if c.unread, _ = values[0].(string); c.unread == "" {
			return 0, io.ErrUnexpectedEOF
		}
		c.next++
	}
	n := copy(to, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}
