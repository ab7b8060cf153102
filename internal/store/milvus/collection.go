package milvus

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/milvus-io/milvus-proto/go-api/v2/commonpb"
	"github.com/milvus-io/milvus-proto/go-api/v2/milvuspb"
	"github.com/milvus-io/milvus-proto/go-api/v2/schemapb"
	"github.com/milvus-io/milvus-sdk-go/v2/entity"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/protoadapt"

	"feeder/internal/fault"
	"feeder/internal/kind/vectors"
	"feeder/internal/record"
	"feeder/internal/run/catalog"
	"feeder/internal/spec"
)

// Create implements vectors.Builder. It refuses a collection of that name with other fields.
func (s *Store) Create(ctx context.Context, v *catalog.Version) (err error) {
	defer s.explain(&err, "create", s.CollectionName(v.ID))
	l, err := s.layout(v)
	if err != nil {
		return err
	}
	if err := l.check(); err != nil {
		return err
	}
	return s.alone(ctx, l.Name, func() error {
		found, err := s.describe(ctx, l.Name)
		if errors.Is(err, vectors.ErrNoCollection) {
			if err := s.create(ctx, l); err != nil {
				return err
			}
			found, err = s.describe(ctx, l.Name)
		}
		if err != nil {
			return err
		}
		if got, want := outline(found), outline(l.schema()); got != want {
			return fault.Refused.Errorf("the name is taken by %s, which is not %s (drop it, if nothing uses it)", got, want)
		}
		return nil
	})
}

// check finds the mistakes that the editions report late, or as if another try could help.
func (l layout) check() error {
	switch {
	case !slices.Contains([]spec.Metric{spec.Cosine, spec.InnerProduct, spec.L2}, l.Vector.Space.Metric):
		return fault.Config.Errorf("%q is not a metric", l.Vector.Space.Metric)
	case !slices.Contains([]spec.IndexType{spec.HNSW, spec.IVFFlat, spec.Flat}, l.Vector.Index.Type):
		return fault.Config.Errorf("%q is not an index type", l.Vector.Index.Type)
	case l.dimension() < 1 || l.dimension() > spec.MaxDimension:
		return fault.Config.Errorf("dimension %d is not between 1 and %d", l.dimension(), spec.MaxDimension)
	default:
		return nil
	}
}

func (c *Client) create(ctx context.Context, l layout) error {
	schema, err := proto.Marshal(protoadapt.MessageV2Of(l.schema()))
	if err != nil {
		return err
	}
	_, err = call(ctx, c, c.service.CreateCollection, &milvuspb.CreateCollectionRequest{
		CollectionName: l.Name, Schema: schema, ShardsNum: 1, ConsistencyLevel: commonpb.ConsistencyLevel_Bounded,
	})
	return err
}

func (l layout) schema() *schemapb.CollectionSchema {
	field := func(name string, t entity.FieldType) *entity.Field {
		return entity.NewField().WithName(name).WithDataType(t)
	}
	return entity.NewSchema().WithName(l.Name).WithDynamicFieldEnabled(l.hasScalars()).
		WithField(field(l.keyField, entity.FieldTypeVarChar).WithIsPrimaryKey(true).WithMaxLength(record.MaxKeyBytes)).
		WithField(field(l.vectorField(), entity.FieldTypeFloatVector).WithDim(int64(l.dimension()))).
		WithField(field(positionField, entity.FieldTypeInt64)).
		WithField(field(stampField, entity.FieldTypeInt64)).
		ProtoMessage()
}

// outline puts in words what two schemas must share.
func outline(schema *schemapb.CollectionSchema) string {
	var fields []string
	for _, field := range schema.GetFields() {
		if dim, err := strconv.Atoi(entity.KvPairsMap(field.GetTypeParams())[entity.TypeParamDim]); err == nil {
			fields = append(fields, fmt.Sprintf("%s(%d)", field.GetName(), dim))
		} else if field.GetName() != dynamicField {
			fields = append(fields, field.GetName())
		}
	}
	if schema.GetEnableDynamicField() {
		fields = append(fields, dynamicField)
	}
	return fmt.Sprint(schema.GetName(), " ", fields)
}

// describe follows an alias: the schema has the collection's own name.
func (c *Client) describe(ctx context.Context, name string) (*schemapb.CollectionSchema, error) {
	reply, err := call(ctx, c, c.service.DescribeCollection, &milvuspb.DescribeCollectionRequest{CollectionName: name})
	return reply.GetSchema(), err
}

// Drop implements vectors.Builder. It drops a collection even if an alias names it, where the server lets it.
func (s *Store) Drop(ctx context.Context, version string) (err error) {
	name := s.CollectionName(version)
	defer s.explain(&err, "drop", name)
	return s.alone(ctx, name, func() error {
		_, err := call(ctx, s.Client, s.service.DropCollection, &milvuspb.DropCollectionRequest{CollectionName: name})
		if unless(err, vectors.ErrNoCollection) != nil {
			return err
		}
		if _, err = s.describe(ctx, name); err == nil {
			return errors.New("the server agreed, but the collection is still there")
		}
		liteWriters.Delete(s.writerKey(name))
		return unless(err, vectors.ErrNoCollection)
	})
}

// Release implements vectors.Builder.
func (s *Store) Release(ctx context.Context, version string) (err error) {
	name := s.CollectionName(version)
	defer s.explain(&err, "release", name)
	return s.alone(ctx, name, func() error {
		_, err := call(ctx, s.Client, s.service.ReleaseCollection, &milvuspb.ReleaseCollectionRequest{CollectionName: name})
		return unless(err, vectors.ErrNoCollection)
	})
}

// Versions implements vectors.Builder.
func (s *Store) Versions(ctx context.Context) (versions []string, _ error) {
	names, err := s.Collections(ctx)
	for _, name := range names {
		if version := s.versionOf(name); version != "" {
			versions = append(versions, version)
		}
	}
	return versions, err
}

// Collections lists the database's collections, sorted.
func (c *Client) Collections(ctx context.Context) (names []string, err error) {
	defer c.explain(&err, "list", "collections")
	reply, err := call(ctx, c, c.service.ShowCollections, &milvuspb.ShowCollectionsRequest{})
	if err != nil {
		return nil, err
	}
	return slices.Sorted(slices.Values(reply.GetCollectionNames())), nil
}
