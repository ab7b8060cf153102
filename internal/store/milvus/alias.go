package milvus

import (
	"context"
	"errors"
	"fmt"

	"github.com/milvus-io/milvus-proto/go-api/v2/milvuspb"

	"feeder/internal/fault"
)

// AliasTarget returns the collection that an alias names, or "" if there is no such alias or it dangles.
func (c *Client) AliasTarget(ctx context.Context, alias string) (collection string, err error) {
	defer c.explain(&err, "look up alias", alias)
	if collection, err = c.resolve(ctx, alias); collection == alias {
		return "", nil
	}
	return collection, err
}

// resolve returns the collection that answers to a name or an alias, or "".
func (c *Client) resolve(ctx context.Context, name string) (string, error) {
	schema, err := c.describe(ctx, name)
	if err != nil {
		return "", unless(err, ErrNoCollection)
	}
	return schema.GetName(), nil
}

// SetAlias makes an alias name the collection, whatever it named before, and reads it back.
func (c *Client) SetAlias(ctx context.Context, alias, collection string) (err error) {
	defer c.explain(&err, "point alias "+alias+" at", collection)
	if err := checkName(alias); err != nil {
		return err
	}
	if _, err := c.describe(ctx, collection); err != nil {
		return err
	}
	before, err := c.resolve(ctx, alias)
	if err != nil {
		return err
	}
	if before == alias {
		return fault.Config.Errorf("a collection has the alias's name (rename or drop it, or choose another alias)")
	}
	if before == "" {
		_, err = call(ctx, c, c.service.CreateAlias, &milvuspb.CreateAliasRequest{Alias: alias, CollectionName: collection})
	}
	// An alias that dangles looks absent, but cannot be created.
	if before != "" || err != nil && mentions(err.Error(), "alias exists", "already") {
		_, err = call(ctx, c, c.service.AlterAlias, &milvuspb.AlterAliasRequest{Alias: alias, CollectionName: collection})
	}
	if err != nil {
		return err
	}
	after, err := c.resolve(ctx, alias)
	if err == nil && after != collection {
		return fmt.Errorf("the server agreed, but the alias names %q", after)
	}
	return err
}

// DropAlias removes an alias, if it is there.
func (c *Client) DropAlias(ctx context.Context, alias string) (err error) {
	defer c.explain(&err, "drop alias", alias)
	_, refusal := call(ctx, c, c.service.DropAlias, &milvuspb.DropAliasRequest{Alias: alias})
	// The editions differ in what they say of an alias that is not there.
	after, err := c.resolve(ctx, alias)
	switch {
	case err != nil, after == "", after == alias:
		return err
	case refusal != nil:
		return refusal
	default:
		return errors.New("the server agreed, but the alias is still there")
	}
}
