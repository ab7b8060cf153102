package milvus

import (
	"cmp"
	"context"
)

// CountMatching counts the rows that pass a query's Where and Exclude.
func (c *Client) CountMatching(ctx context.Context, collection Collection, q Query) (n int64, err error) {
	defer c.explain(&err, "count", collection.Name)
	_, filter, err := c.filterFor(ctx, collection, q)
	if err != nil {
		return 0, err
	}
	return c.count(ctx, collection.Name, filter, bounded)
}

// ReadMatching yields every row that passes a query's Where and Exclude, without using the index.
// They come in one reply, so the caller should count them first.
func (c *Client) ReadMatching(ctx context.Context, collection Collection, q Query, yield func(key string, vector []float32)) (err error) {
	defer c.explain(&err, "read", collection.Name)
	l, filter, err := c.filterFor(ctx, collection, q)
	if err != nil {
		return err
	}
	// Milvus refuses a query that has neither a filter nor a limit.
	answer, err := c.query(ctx, l.Name, cmp.Or(filter, l.keyField+` != ""`), bounded, l.keyField, l.vectorField())
	if err != nil {
		return err
	}
	keys, dim := answer.texts(l.keyField), l.dimension()
	vectors := answer.field(l.vectorField()).GetVectors().GetFloatVector().GetData()
	if len(vectors) != dim*len(keys) {
		return errMalformed
	}
	for i, key := range keys {
		yield(key, vectors[i*dim:(i+1)*dim])
	}
	return nil
}

func (c *Client) filterFor(ctx context.Context, collection Collection, q Query) (l layout, filter string, err error) {
	if l, err = collection.layout(); err != nil {
		return l, "", err
	}
	lite, err := c.isLite(ctx)
	if err != nil {
		return l, "", err
	}
	filter, err = l.filter(q, lite)
	return l, filter, err
}
