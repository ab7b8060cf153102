package milvus

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/milvus-io/milvus-proto/go-api/v2/commonpb"
	"github.com/milvus-io/milvus-proto/go-api/v2/milvuspb"
	"github.com/milvus-io/milvus-sdk-go/v2/entity"

	"feeder/internal/fault"
	"feeder/internal/spec"
)

// Build flushes a collection, creates its index and waits until that is built.
// Called again, it takes up the wait. An index that fails is a fault.Config.
func (c *Client) Build(ctx context.Context, collection Collection, progress Progress) (err error) {
	defer c.explain(&err, "index", collection.Name)
	l, err := collection.layout()
	if err != nil {
		return err
	}
	// An index shows that the flush before it is done, and a server may allow only one in ten seconds.
	if _, err = c.index(ctx, l); errors.Is(err, errNoIndex) {
		if err = c.flush(ctx, l.Name, progress); err == nil {
			request := &milvuspb.CreateIndexRequest{CollectionName: l.Name, FieldName: l.vectorField(), ExtraParams: l.indexParams()}
			_, err = begin(ctx, c, l.Name, c.service.CreateIndex, request, func() { progress.say("indexing") })
		}
	}
	if err != nil {
		return err
	}
	return c.awaitIndex(ctx, l, progress, func(*milvuspb.IndexDescription) bool { return true })
}

// awaitIndex waits until the index is finished and also enough. Finished speaks only of the rows that are older than the index.
func (c *Client) awaitIndex(ctx context.Context, l layout, progress Progress, enough func(*milvuspb.IndexDescription) bool) error {
	most, doing := int64(-1), ""
	return poll(ctx, func() (bool, error) {
		index, err := c.index(ctx, l)
		if err != nil {
			return false, err
		}
		if index.GetState() == commonpb.IndexState_Failed {
			return false, fault.Config.Errorf("the server could not build it: %s (check the pipeline's index settings)", c.clean(index.GetIndexStateFailReason()))
		}
		if index.GetIndexedRows() > most {
			most = index.GetIndexedRows()
			doing = fmt.Sprintf("indexing, %s of %s rows", grouped(most), grouped(index.GetTotalRows()))
		}
		progress.say(doing)
		return index.GetState() == commonpb.IndexState_Finished && enough(index), nil
	})
}

func (c *Client) index(ctx context.Context, l layout) (*milvuspb.IndexDescription, error) {
	reply, err := call(ctx, c, c.service.DescribeIndex, &milvuspb.DescribeIndexRequest{CollectionName: l.Name, FieldName: l.vectorField()})
	if err != nil {
		return nil, err
	}
	for _, index := range reply.GetIndexDescriptions() {
		if index.GetFieldName() == l.vectorField() {
			return index, nil
		}
	}
	return nil, errNoIndex
}

func (c *Client) flush(ctx context.Context, name string, progress Progress) error {
	alive := func() { progress.say("flushing") }
	flush, err := begin(ctx, c, name, c.service.Flush, &milvuspb.FlushRequest{CollectionNames: []string{name}}, alive)
	if err != nil {
		return err
	}
	request := &milvuspb.GetFlushStateRequest{
		CollectionName: name, SegmentIDs: flush.GetCollSegIDs()[name].GetData(), FlushTs: flush.GetCollFlushTs()[name],
	}
	return poll(ctx, func() (bool, error) {
		state, err := call(ctx, c, c.service.GetFlushState, request)
		if err == nil {
			alive()
		}
		return state.GetFlushed(), err
	})
}

func (l layout) metric() string { return strings.ToUpper(string(l.Vector.Space.Metric)) }

func (l layout) indexParams() []*commonpb.KeyValuePair {
	index, params := l.Vector.Index, "{}"
	switch index.Type {
	case spec.HNSW:
		params = fmt.Sprintf(`{"M":%d,"efConstruction":%d}`, index.M, index.EfConstruction)
	case spec.IVFFlat:
		params = fmt.Sprintf(`{"nlist":%d}`, index.NList)
	case spec.Flat:
	}
	return entity.MapKvPairs(map[string]string{"index_type": string(index.Type), "metric_type": l.metric(), "params": params})
}

// Load brings a built collection into memory and waits until all of it can be searched.
func (c *Client) Load(ctx context.Context, name string, progress Progress) (err error) {
	defer c.explain(&err, "load", name)
	if err := c.loaded(ctx, name); !errors.Is(err, ErrNotLoaded) {
		return err
	}
	return c.load(ctx, name, progress)
}

func (c *Client) load(ctx context.Context, name string, progress Progress) error {
	var most int64
	alive := func() { progress.say(fmt.Sprintf("loading, %d%%", most)) }
	if _, err := begin(ctx, c, name, c.service.LoadCollection, &milvuspb.LoadCollectionRequest{CollectionName: name}, alive); err != nil {
		return err
	}
	return poll(ctx, func() (bool, error) {
		state, err := c.loadState(ctx, name)
		if err != nil {
			return false, err
		}
		// This is where the server gives its reason for a load that failed.
		reply, err := call(ctx, c, c.service.GetLoadingProgress, &milvuspb.GetLoadingProgressRequest{CollectionName: name})
		if unless(err, ErrNotLoaded) != nil {
			return false, err
		}
		if state == commonpb.LoadState_LoadStateNotLoad {
			return false, errors.New("the server gave up, or the collection was released meanwhile (see the server's log)")
		}
		most = max(most, reply.GetProgress())
		alive()
		return state == commonpb.LoadState_LoadStateLoaded, nil
	})
}

// loaded returns ErrNotLoaded unless the whole collection is in memory.
func (c *Client) loaded(ctx context.Context, name string) error {
	state, err := c.loadState(ctx, name)
	if err == nil && state != commonpb.LoadState_LoadStateLoaded {
		return ErrNotLoaded
	}
	return err
}

func (c *Client) loadState(ctx context.Context, name string) (commonpb.LoadState, error) {
	reply, err := call(ctx, c, c.service.GetLoadState, &milvuspb.GetLoadStateRequest{CollectionName: name})
	if err == nil && reply.GetState() == commonpb.LoadState_LoadStateNotExist {
		err = ErrNoCollection
	}
	return reply.GetState(), err
}
