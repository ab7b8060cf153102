package snapshot

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"feeder/internal/fault"
	"feeder/internal/record"
	"feeder/internal/source"
)

const (
	// blockBytes is the size before compression at which a block ends.
	blockBytes = 1 << 20
	shardRows  = 100_000
)

// capture writes one scan to the spool, and keeps what a plan needs to know of it.
type capture struct {
	spool    Spool
	name, id string
	// scan is random, and differs between attempts at one input.
	scan string

	columns              columns
	shards               []source.Shard
	records, rows, bytes int64

	blocks  int
	entries []byte
	// schema is that of the last page, and described says that the open block has it.
	schema    record.Schema
	described bool
	packed    []byte
}

// add takes in a page's rows and rejects in source order, which numbers them from 1.
func (c *capture) add(ctx context.Context, page *source.Page) error {
	if len(page.Rows)+len(page.Rejects) > 0 && !slices.Equal(c.schema, page.Schema) {
		c.schema, c.described = slices.Clone(page.Schema), false
		c.columns.merge(c.schema)
	}
	for rows, rejects := page.Rows, page.Rejects; len(rows)+len(rejects) > 0; {
		var err error
		if len(rejects) == 0 || len(rows) > 0 && rows[0].Position < rejects[0].Position {
			err, rows = c.addRow(rows[0].Values), rows[1:]
		} else {
			err, rejects = c.addJSON(rejectEntry, rejects[0]), rejects[1:]
		}
		if err == nil {
			err = c.count(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *capture) addRow(values []record.Value) error {
	// Packed values carry no types, so a misfit would be read back as something else.
	fits := func(v record.Value, column record.Column) bool { return v.IsNull() || v.Type() == column.Type }
	if !slices.EqualFunc(values, c.schema, fits) {
		return fault.BadInput.Errorf("%s row %d does not fit the columns that the source gave for it", c.name, c.records+1)
	}
	if !c.described {
		if err := c.addJSON(schemaEntry, c.schema); err != nil {
			return err
		}
		c.described = true
	}
	c.packed = record.AppendPacked(c.packed[:0], values)
	c.addEntry(rowEntry, c.packed)
	c.rows++
	return nil
}

func (c *capture) addJSON(kind byte, value any) error {
	content, err := json.Marshal(value)
	if err != nil {
		return fmt.Errorf("spool %s: %w", c.name, err)
	}
	c.addEntry(kind, content)
	return nil
}

func (c *capture) addEntry(kind byte, content []byte) {
	c.entries = appendEntry(c.entries, kind, content)
	c.bytes += int64(len(content))
}

// count gives the record just added to a shard. A shard ends with a block.
func (c *capture) count(ctx context.Context) error {
	c.records++
	if c.records%shardRows == 1 {
		c.shards = append(c.shards, source.Shard{Start: int64(c.blocks), Position: c.records})
	}
	shard := &c.shards[len(c.shards)-1]
	shard.End = int64(c.blocks) + 1
	shard.Rows++
	if shard.Rows == shardRows || len(c.entries) >= blockBytes {
		return c.flush(ctx)
	}
	return nil
}

func (c *capture) flush(ctx context.Context) error {
	if len(c.entries) == 0 {
		return nil
	}
	if err := c.spool.Put(ctx, c.id, c.blocks, sealBlock(c.entries, c.scan, c.blocks)); err != nil {
		return err
	}
	c.blocks++
	c.entries, c.described = c.entries[:0], false
	return nil
}
