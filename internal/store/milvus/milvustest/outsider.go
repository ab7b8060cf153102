package milvustest

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/milvus-io/milvus-sdk-go/v2/client"
	"github.com/milvus-io/milvus-sdk-go/v2/entity"
	"google.golang.org/grpc"
)

// Outsider is another team's client: the plain SDK, with none of Feeder's code.
// A method that returns no error fails the test. Any name may be an alias, except to Drop.
type Outsider struct {
	tb  testing.TB
	sdk client.Client
}

// Connect returns a client that lasts until the test's earlier cleanups begin.
func Connect(tb testing.TB, address string) *Outsider {
	tb.Helper()
	o := &Outsider{tb: tb}
	// The SDK's default options ping more often than Lite allows.
	sdk, err := client.NewClient(o.context(), client.Config{Address: address, DialOptions: []grpc.DialOption{}})
	must(tb, err)
	tb.Cleanup(func() { _ = sdk.Close() })
	o.sdk = sdk
	return o
}

// context is not the test's, so that cleanups can make calls.
func (o *Outsider) context() context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	o.tb.Cleanup(cancel)
	return ctx
}

// Count returns count(*) of a loaded collection.
func (o *Outsider) Count(name string) int64 {
	o.tb.Helper()
	result, err := o.sdk.Query(o.context(), name, nil, "", []string{"count(*)"}, client.WithSearchQueryConsistencyLevel(entity.ClStrong))
	must(o.tb, err)
	n, err := result.GetColumn("count(*)").GetAsInt64(0)
	must(o.tb, err)
	return n
}

// AliasTarget returns the collection that an alias names, or "".
func (o *Outsider) AliasTarget(alias string) string {
	o.tb.Helper()
	collection, err := o.sdk.DescribeCollection(o.context(), alias)
	if err != nil {
		words := err.Error()
		if strings.Contains(words, "not found") || strings.Contains(words, "not exist") || strings.Contains(words, "can't find") {
			return ""
		}
		o.tb.Fatal(err)
	}
	return collection.Name
}

// Search returns the keys of the rows nearest to vector that pass the filter, which may be empty.
func (o *Outsider) Search(name string, vector []float32, limit int, filter string) ([]string, error) {
	ctx := o.context()
	_, vectorField, err := o.fields(name)
	if err != nil {
		return nil, err
	}
	indexes, err := o.sdk.DescribeIndex(ctx, name, vectorField)
	if err != nil || len(indexes) == 0 {
		return nil, fmt.Errorf("%s has no index: %w", name, err)
	}
	params, err := entity.NewIndexFlatSearchParam()
	if err != nil {
		return nil, err
	}
	results, err := o.sdk.Search(ctx, name, nil, filter, nil, []entity.Vector{entity.FloatVector(vector)}, vectorField,
		entity.MetricType(indexes[0].Params()["metric_type"]), limit, params, client.WithSearchQueryConsistencyLevel(entity.ClStrong))
	if err != nil || len(results) == 0 || results[0].ResultCount == 0 {
		return nil, err
	}
	if keys, ok := results[0].IDs.(*entity.ColumnVarChar); ok {
		return keys.Data(), results[0].Err
	}
	return nil, fmt.Errorf("%s gave no keys: %w", name, results[0].Err)
}

// fields returns the names of the key and the vector, and refreshes the SDK's copy of the schema.
func (o *Outsider) fields(name string) (key, vector string, err error) {
	collection, err := o.sdk.DescribeCollection(o.context(), name)
	if err != nil {
		return "", "", err
	}
	return collection.Schema.Fields[0].Name, collection.Schema.Fields[1].Name, nil
}

// Release takes a collection out of memory.
func (o *Outsider) Release(name string) {
	o.tb.Helper()
	must(o.tb, o.sdk.ReleaseCollection(o.context(), name))
}

// Drop removes a collection.
func (o *Outsider) Drop(name string) {
	o.tb.Helper()
	must(o.tb, o.sdk.DropCollection(o.context(), name))
}

// SetAlias creates or alters an alias.
func (o *Outsider) SetAlias(alias, collection string) {
	o.tb.Helper()
	if o.sdk.AlterAlias(o.context(), collection, alias) != nil {
		must(o.tb, o.sdk.CreateAlias(o.context(), collection, alias))
	}
}

// DropAlias removes an alias.
func (o *Outsider) DropAlias(alias string) {
	o.tb.Helper()
	must(o.tb, o.sdk.DropAlias(o.context(), alias))
}

// Delete removes the row with the key.
func (o *Outsider) Delete(name, key string) {
	o.tb.Helper()
	keyField, _, err := o.fields(name)
	must(o.tb, err)
	must(o.tb, o.sdk.Delete(o.context(), name, "", keyField+" in ["+strconv.Quote(key)+"]"))
}

// Insert adds a row with nothing carried, and with 0 for Feeder's position and stamp.
func (o *Outsider) Insert(name, key string, vector []float32) {
	o.tb.Helper()
	keyField, vectorField, err := o.fields(name)
	must(o.tb, err)
	_, err = o.sdk.Insert(o.context(), name, "",
		entity.NewColumnVarChar(keyField, []string{key}), entity.NewColumnFloatVector(vectorField, len(vector), [][]float32{vector}),
		entity.NewColumnInt64("feeder_position", []int64{0}), entity.NewColumnInt64("feeder_stamp", []int64{0}))
	must(o.tb, err)
}
