package compat

import (
	"encoding/json"
	"strings"

	"github.com/milvus-io/milvus-proto/go-api/v2/commonpb"
	"github.com/milvus-io/milvus-proto/go-api/v2/milvuspb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/protoadapt"

	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
)

// A collection is the requests that make it, in the JSON form of Milvus's protocol.
type collection struct {
	Name   string          `json:"name"`
	Create json.RawMessage `json:"create"`
	Insert json.RawMessage `json:"insert"`
	Index  json.RawMessage `json:"index"`
}

func (s site) milvus() milvuspb.MilvusServiceClient {
	conn, err := grpc.NewClient(stacktest.Address(s.t, localstack.Milvus), grpc.WithTransportCredentials(insecure.NewCredentials()))
	must(s.t, err)
	s.t.Cleanup(func() { _ = conn.Close() })
	return milvuspb.NewMilvusServiceClient(conn)
}

func (s site) done(status *commonpb.Status, err error) {
	s.t.Helper()
	must(s.t, err)
	if status.GetCode() != 0 || status.GetReason() != "" {
		s.t.Fatal(status)
	}
}

func (s site) collections() (names []string) {
	all, err := s.milvus().ShowCollections(s.t.Context(), &milvuspb.ShowCollectionsRequest{})
	s.done(all.GetStatus(), err)
	for _, name := range all.GetCollectionNames() {
		if strings.HasPrefix(name, "compat__") {
			names = append(names, name)
		}
	}
	return names
}

func (s site) dropCollections() {
	for _, name := range s.collections() {
		s.done(s.milvus().DropCollection(s.t.Context(), &milvuspb.DropCollectionRequest{CollectionName: name}))
	}
}

func (s site) dumpCollections() (all []collection) {
	ctx, server := s.t.Context(), s.milvus()
	text := func(request protoadapt.MessageV1) json.RawMessage {
		document, err := protojson.Marshal(protoadapt.MessageV2Of(request))
		must(s.t, err)
		return document
	}
	for _, name := range s.collections() {
		about, err := server.DescribeCollection(ctx, &milvuspb.DescribeCollectionRequest{CollectionName: name})
		s.done(about.GetStatus(), err)
		schema, err := proto.Marshal(protoadapt.MessageV2Of(about.GetSchema()))
		must(s.t, err)
		rows, err := server.Query(ctx, &milvuspb.QueryRequest{CollectionName: name, Expr: about.GetSchema().GetFields()[0].GetName() + ` != ""`, OutputFields: []string{"*"}})
		s.done(rows.GetStatus(), err)
		indexes, err := server.DescribeIndex(ctx, &milvuspb.DescribeIndexRequest{CollectionName: name})
		s.done(indexes.GetStatus(), err)
		index, count := indexes.GetIndexDescriptions()[0], 0
		for _, field := range rows.GetFieldsData() {
			count = max(count, len(field.GetScalars().GetLongData().GetData()))
		}
		all = append(all, collection{
			Name:   name,
			Create: text(&milvuspb.CreateCollectionRequest{CollectionName: name, Schema: schema, ShardsNum: 1}),
			Insert: text(&milvuspb.InsertRequest{CollectionName: name, FieldsData: rows.GetFieldsData(), NumRows: uint32(count)}),
			Index:  text(&milvuspb.CreateIndexRequest{CollectionName: name, FieldName: index.GetFieldName(), ExtraParams: index.GetParams()}),
		})
	}
	return all
}

func (s site) restoreCollections(all []collection) {
	ctx, server := s.t.Context(), s.milvus()
	for _, c := range all {
		create, insert, index := &milvuspb.CreateCollectionRequest{}, &milvuspb.InsertRequest{}, &milvuspb.CreateIndexRequest{}
		must(s.t, protojson.Unmarshal(c.Create, protoadapt.MessageV2Of(create)))
		must(s.t, protojson.Unmarshal(c.Insert, protoadapt.MessageV2Of(insert)))
		must(s.t, protojson.Unmarshal(c.Index, protoadapt.MessageV2Of(index)))
		s.done(server.CreateCollection(ctx, create))
		inserted, err := server.Insert(ctx, insert)
		s.done(inserted.GetStatus(), err)
		s.done(server.CreateIndex(ctx, index))
		s.done(server.LoadCollection(ctx, &milvuspb.LoadCollectionRequest{CollectionName: c.Name}))
		s.done(server.CreateAlias(ctx, &milvuspb.CreateAliasRequest{CollectionName: c.Name, Alias: c.Name[:strings.LastIndex(c.Name, "__v")]}))
	}
}
