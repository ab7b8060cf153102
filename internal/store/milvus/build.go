package milvus

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/milvus-io/milvus-proto/go-api/v2/commonpb"
	"github.com/milvus-io/milvus-proto/go-api/v2/milvuspb"
	"github.com/milvus-io/milvus-sdk-go/v2/entity"

	"feeder/internal/fault"
	"feeder/internal/kind/vectors"
	"feeder/internal/run/catalog"
	"feeder/internal/spec"
)

// Build implements vectors.Builder. It flushes the collection first. Called again, it takes up the wait.
func (s *Store) Build(ctx context.Context, v *catalog.Version, progress vectors.Progress) (err error) {
	defer s.explain(&err, "index", s.CollectionName(v.ID))
	l, err := s.layout(v)
	if err != nil {
		return err
	}
	// An index shows that the flush before it is done, and a server may allow only one in ten seconds.
	if _, err = s.index(ctx, l); errors.Is(err, errNoIndex) {
		if err = s.flush(ctx, l.Name, progress); err == nil {
			request := &milvuspb.CreateIndexRequest{CollectionName: l.Name, FieldName: l.vectorField(), ExtraParams: l.indexParams()}
			_, err = begin(ctx, s.Client, l.Name, s.service.CreateIndex, request, func() { progress("indexing") })
		}
	}
	if err != nil {
		return err
	}
	return s.awaitIndex(ctx, l, progress, func(*milvuspb.IndexDescription) bool { return true })
}

// awaitIndex waits until the index is finished and also enough. Finished speaks only of the rows that are older than the index.
func (c *Client) awaitIndex(ctx context.Context, l layout, progress vectors.Progress, enough func(*milvuspb.IndexDescription) bool) error {
	most, doing := int64(-1), ""
	return poll(ctx, func() (bool, error) {
		index, err := c.index(ctx, l)
		if err != nil {
			return false, err
		}
		if index.GetState() == commonpb.IndexState_Failed {
			reason := c.clean(index.GetIndexStateFailReason())
			return false, fault.Config.Errorf("the server could not build it: %s (check the pipeline's index settings)", reason)
		}
		if index.GetIndexedRows() > most {
			most = index.GetIndexedRows()
			doing = fmt.Sprintf("indexing, %s of %s rows", humanize.Comma(most), humanize.Comma(index.GetTotalRows()))
		}
		progress(doing)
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

func (c *Client) flush(ctx context.Context, name string, progress vectors.Progress) error {
	alive := func() { progress("flushing") }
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

// Load implements vectors.Builder.
func (s *Store) Load(ctx context.Context, version string, progress vectors.Progress) (err error) {
	name := s.CollectionName(version)
	defer s.explain(&err, "load", name)
	if err := s.loaded(ctx, name); !errors.Is(err, vectors.ErrNotLoaded) {
		return err
	}
	return s.load(ctx, name, progress)
}

func (c *Client) load(ctx context.Context, name string, progress vectors.Progress) error {
	var most int64
	alive := func() { progress(fmt.Sprintf("loading, %d%%", most)) }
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
		if unless(err, vectors.ErrNotLoaded) != nil {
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
		return vectors.ErrNotLoaded
	}
	return err
}

func (c *Client) loadState(ctx context.Context, name string) (commonpb.LoadState, error) {
	reply, err := call(ctx, c, c.service.GetLoadState, &milvuspb.GetLoadStateRequest{CollectionName: name})
	if err == nil && reply.GetState() == commonpb.LoadState_LoadStateNotExist {
		err = vectors.ErrNoCollection
	}
	return reply.GetState(), err
}
