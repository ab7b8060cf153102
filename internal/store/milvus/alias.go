package milvus

import (
	"context"
	"errors"
	"fmt"

	"github.com/milvus-io/milvus-proto/go-api/v2/milvuspb"

	"feeder/internal/fault"
	"feeder/internal/kind/vectors"
	"feeder/internal/run/catalog"
)

// Exposed implements vectors.Publisher. An alias that dangles names nothing.
func (s *Store) Exposed(ctx context.Context) (_ vectors.Target, err error) {
	defer s.explain(&err, "look up alias", s.alias)
	collection, err := s.resolve(ctx, s.alias)
	if err != nil || collection == s.alias {
		return vectors.Target{}, err
	}
	return vectors.Target{Collection: collection, Version: s.versionOf(collection)}, nil
}

// Answering implements vectors.Publisher, by the stamp of the row that it finds.
func (s *Store) Answering(ctx context.Context, v *catalog.Version, item vectors.Sampled, kept []catalog.Version) (_ string, err error) {
	defer s.explain(&err, "search", s.alias)
	l, err := s.layout(v)
	if err != nil {
		return "", err
	}
	request, err := l.searchRequest(vectors.Request{Limit: 1}, [][]float32{item.Vector}, "")
	if err != nil {
		return "", err
	}
	request.CollectionName, request.OutputFields = s.alias, []string{stampField}
	reply, err := call(ctx, s.Client, s.service.Search, request)
	if err != nil {
		return "", err
	}
	stamps := columns(reply.GetResults().GetFieldsData()).integers(stampField)
	if len(stamps) == 0 {
		return "", fmt.Errorf("a search for the vector of %q found nothing", item.Key)
	}
	for _, version := range kept {
		if stampOf(version.ID) == stamps[0] {
			return version.ID, nil
		}
	}
	return "", nil
}

// resolve returns the collection that answers to a name or an alias, or "".
func (c *Client) resolve(ctx context.Context, name string) (string, error) {
	schema, err := c.describe(ctx, name)
	if err != nil {
		return "", unless(err, vectors.ErrNoCollection)
	}
	return schema.GetName(), nil
}

// Expose implements vectors.Publisher. It reads the alias back.
func (s *Store) Expose(ctx context.Context, version string) (err error) {
	alias, collection := s.alias, s.CollectionName(version)
	defer s.explain(&err, "point alias "+alias+" at", collection)
	if _, err := s.describe(ctx, collection); err != nil {
		return err
	}
	before, err := s.resolve(ctx, alias)
	if err != nil {
		return err
	}
	if before == alias {
		return fault.Config.Errorf("a collection has the alias's name (rename or drop it, or choose another alias)")
	}
	if before == "" {
		_, err = call(ctx, s.Client, s.service.CreateAlias, &milvuspb.CreateAliasRequest{Alias: alias, CollectionName: collection})
	}
	// An alias that dangles looks absent, but cannot be created.
	if before != "" || err != nil && mentions(err.Error(), "alias exists", "already") {
		_, err = call(ctx, s.Client, s.service.AlterAlias, &milvuspb.AlterAliasRequest{Alias: alias, CollectionName: collection})
	}
	if err != nil {
		return err
	}
	after, err := s.resolve(ctx, alias)
	if err == nil && after != collection {
		return fmt.Errorf("the server agreed, but the alias names %q", after)
	}
	return err
}

// Withdraw implements vectors.Publisher.
func (s *Store) Withdraw(ctx context.Context) (err error) {
	defer s.explain(&err, "drop alias", s.alias)
	_, refusal := call(ctx, s.Client, s.service.DropAlias, &milvuspb.DropAliasRequest{Alias: s.alias})
	// The editions differ in what they say of an alias that is not there.
	after, err := s.resolve(ctx, s.alias)
	switch {
	case err != nil, after == "", after == s.alias:
		return err
	case refusal != nil:
		return refusal
	default:
		return errors.New("the server agreed, but the alias is still there")
	}
}
