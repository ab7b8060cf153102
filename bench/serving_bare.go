package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/milvus-io/milvus-sdk-go/v2/client"
	"github.com/milvus-io/milvus-sdk-go/v2/entity"
	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"feeder/internal/kind/lists"
	"feeder/internal/kind/tags/docstore"
	"feeder/internal/spec"
	"feeder/internal/store/elasticsearch"
	"feeder/internal/store/redis/featurestore"
	"feeder/internal/store/redis/redisclient"
	"feeder/serving/data"
	"feeder/test/load"
)

// The quotas of the shop's scene.
const searchQuota, listQuota = 200, 100

// bareFunnel makes a recommendation's store calls in the same order and as much at once, and nothing else. The calls
// to Redis and Elasticsearch are recorded beforehand from Feeder's adapters, so it builds no request and parses no row.
type bareFunnel struct {
	redis      *redis.Client
	milvus     client.Client
	collection string
	users      []bareCalls
}

type bareCalls struct {
	user, list, items redisCall
	tags, deletions   httpCall
	vector            entity.FloatVector
	notSeen           string
}

type (
	redisCall [][]any
	httpCall  struct {
		url  string
		body []byte
	}
)

// recorder keeps the last pipeline sent to Redis, and the last request to Elasticsearch.
type recorder struct {
	elastic  string
	pipeline redisCall
	request  httpCall
}

func (r *recorder) DialHook(next redis.DialHook) redis.DialHook          { return next }
func (r *recorder) ProcessHook(next redis.ProcessHook) redis.ProcessHook { return next }

func (r *recorder) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, commands []redis.Cmder) error {
		err := next(ctx, commands)
		r.pipeline = nil
		for _, command := range commands {
			r.pipeline = append(r.pipeline, command.Args())
		}
		return err
	}
}

// Perform implements esapi.Transport.
func (r *recorder) Perform(request *http.Request) (_ *http.Response, err error) {
	r.request = httpCall{url: r.elastic + request.URL.RequestURI()}
	if request.Body != nil {
		if r.request.body, err = io.ReadAll(request.Body); err != nil {
			return nil, err
		}
	}
	sent, err := http.NewRequestWithContext(request.Context(), request.Method, r.request.url, bytes.NewReader(r.request.body))
	if err != nil {
		return nil, err
	}
	sent.Header = request.Header
	return http.DefaultClient.Do(sent)
}

func (b *bench) newBareFunnel(ctx context.Context, milvus string) (f *bareFunnel, err error) {
	f = &bareFunnel{redis: b.redis}
	if f.milvus, err = client.NewClient(ctx, client.Config{Address: milvus}); err != nil {
		return nil, err
	}
	collections, err := f.milvus.ListCollections(ctx)
	at := slices.IndexFunc(collections, func(c *entity.Collection) bool { return strings.Contains(c.Name, "shop") })
	if err != nil || at < 0 {
		return nil, errors.Join(err, errors.New("the shop's collection was not found"))
	}
	f.collection = collections[at].Name

	r, recorded := &recorder{elastic: b.elastic}, redis.NewClient(&redis.Options{Addr: b.redis.Options().Addr})
	defer recorded.Close()
	recorded.AddHook(r)
	for user := range shopUsers {
		calls, err := f.record(ctx, r, recorded, strconv.Itoa(user))
		if err != nil {
			return nil, err
		}
		f.users = append(f.users, calls)
	}
	return f, nil
}

func (f *bareFunnel) record(ctx context.Context, r *recorder, recorded *redis.Client, user string) (c bareCalls, err error) {
	client := redisclient.Wrap(recorded)
	users, items := featurestore.New(client, "shop", spec.Features, "users"), featurestore.New(client, "shop", spec.Features, "items")
	index := elasticsearch.New(r, "shop", "tags")
	usersLive, usersErr := users.Live(ctx)
	itemsLive, itemsErr := items.Live(ctx)
	pin, err := index.Pin(ctx)
	if err = errors.Join(err, usersErr, itemsErr); err != nil {
		return c, err
	}
	rows, err := users.Read(ctx, usersLive.ID, []string{user})
	if err != nil {
		return c, err
	}
	row, schema := rows[0].Values, usersLive.Schema
	seen := data.Texts(row[schema.Index("seen")])
	c.user, c.vector = r.pipeline, row[schema.Index("embedding")].AppendVector(nil)
	c.notSeen = fmt.Sprintf(`id not in ["%s"]`, strings.Join(seen, `","`))

	tagged, tagsErr := index.Search(ctx, pin, docstore.Query{
		Columns: []string{"genres"}, Tags: data.Texts(row[schema.Index("likes")]), Limit: searchQuota, Exclude: seen,
	})
	c.tags = r.request
	popular, listErr := lists.Get(ctx, featurestore.New(client, "shop", spec.Lists, "popular"), []string{lists.All})
	c.list = r.pipeline
	ids, err := f.search(ctx, c)
	if err = errors.Join(err, tagsErr, listErr); err != nil {
		return c, err
	}
	for _, entry := range popular.Lists[0].Entries[:listQuota] {
		ids = append(ids, entry.ID)
	}
	_, statesErr := index.States(ctx, pin, ids)
	c.deletions = r.request
	for _, hit := range tagged {
		ids = append(ids, hit.Key)
	}
	_, err = items.Read(ctx, itemsLive.ID, slices.Compact(slices.Sorted(slices.Values(ids))))
	c.items = r.pipeline
	return c, errors.Join(err, statesErr)
}

func (f *bareFunnel) search(ctx context.Context, c bareCalls) ([]string, error) {
	params, err := entity.NewIndexHNSWSearchParam(searchQuota)
	if err != nil {
		return nil, err
	}
	found, err := f.milvus.Search(ctx, f.collection, nil, c.notSeen, nil, []entity.Vector{c.vector}, "embedding",
		entity.COSINE, searchQuota, params,
		client.WithSearchQueryConsistencyLevel(entity.ClBounded))
	if err != nil {
		return nil, err
	}
	if ids, ok := found[0].IDs.(*entity.ColumnVarChar); ok && ids.Len() == searchQuota {
		return ids.Data(), nil
	}
	return nil, fmt.Errorf("a search of Milvus gave %d hits", found[0].ResultCount)
}

func (f *bareFunnel) recommend(ctx context.Context, n int) error {
	c := f.users[n%len(f.users)]
	if err := f.send(ctx, c.user); err != nil {
		return err
	}
	var recall errgroup.Group
	recall.Go(c.tags.send)
	recall.Go(func() error { _, err := f.search(ctx, c); return err })
	recall.Go(func() error { return f.send(ctx, c.list) })
	return errors.Join(recall.Wait(), c.deletions.send(), f.send(ctx, c.items))
}

func (f *bareFunnel) send(ctx context.Context, commands redisCall) error {
	pipe := f.redis.Pipeline()
	for _, command := range commands {
		pipe.Do(ctx, command...)
	}
	_, err := pipe.Exec(ctx)
	return err
}

func (c httpCall) send() error {
	_, err := load.Send(http.MethodPost, c.url, c.body)
	return err
}
