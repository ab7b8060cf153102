package milvus_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/milvus-io/milvus-proto/go-api/v2/commonpb"
	"github.com/milvus-io/milvus-proto/go-api/v2/milvuspb"
	"google.golang.org/protobuf/protoadapt"

	"feeder/internal/fault"
	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/spec"
	"feeder/internal/store/milvus"
	"feeder/internal/store/milvus/milvustest"
)

// only applies a hook to one method.
func only(method string, hook func(forward func() error) error) milvustest.Hook {
	return func(called string, forward func() error) error {
		if called != method {
			return forward()
		}
		return hook(forward)
	}
}

func TestLostAndFalseRepliesAreErrors(t *testing.T) {
	onBothEditions(t, func(t *testing.T, e edition) {
		t.Helper()
		ctx, c, proxy := t.Context(), plain(t, spec.Flat, spec.L2), milvustest.Proxy(t, e.address)
		e.Client = connect(t, milvus.Options{Address: proxy.Address()})
		swallow := func(method string) { proxy.Inject(only(method, func(func() error) error { return nil })) }
		swallow("CreateCollection")
		wantIs(t, "Create", e.Create(ctx, c), milvus.ErrNoCollection)
		proxy.Heal()
		e.create(t, c)

		var sent atomic.Int32
		proxy.Inject(only("Insert", func(forward func() error) error {
			sent.Add(1)
			return errors.Join(forward(), errors.New("reply lost"))
		}))
		batch := batchOf(c, numbered(5))
		wantKind(t, e.Insert(ctx, batch), "", "reply lost")
		batch.Reset()
		check(t, e.Insert(ctx, batch))
		if sent.Load() != 1 || batch.Len() != 0 || batch.Bytes() != 0 {
			t.Errorf("sent %d inserts, and the reset batch has %d rows", sent.Load(), batch.Len())
		}
		swallow("Insert")
		check(t, e.Insert(ctx, batchOf(c, numbered(9))))

		swallow("CreateIndex")
		wantKind(t, e.Build(ctx, c, nil), "", "has no index")
		proxy.Heal()
		e.open(t, c)
		e.wantCount(t, c, 5)
		for method, call := range map[string]func() error{
			"CreateAlias":    func() error { return e.SetAlias(ctx, newName(t), c.Name) },
			"DropCollection": func() error { return e.Drop(ctx, c.Name) },
			"Query":          func() error { return second(e.Count(ctx, c)) },
			"Search": func() error {
				return second(e.Search(ctx, c, milvus.Query{Vectors: [][]float32{vectorOf(0)}, Limit: 1}))
			},
		} {
			swallow(method)
			wantKind(t, call(), "", "the server")
		}
		swallow("LoadCollection")
		check(t, e.Release(ctx, c.Name))
		wantKind(t, e.Load(ctx, c.Name, nil), "", "gave up")

		// A request that the server is slow to answer still reports progress, and can be cancelled.
		waiting, cancel := context.WithCancel(ctx)
		proxy.Inject(only("LoadCollection", func(func() error) error {
			<-ctx.Done()
			return ctx.Err()
		}))
		wantIs(t, "Load", e.Load(waiting, c.Name, func(string) { cancel() }), context.Canceled)
		proxy.Heal()
	})
}

func TestFailuresInsideRepliesAreErrors(t *testing.T) {
	t.Parallel()
	ctx, c, proxy := t.Context(), plain(t, spec.Flat, spec.L2), milvustest.Proxy(t, stacktest.Address(t, localstack.Milvus))
	e := edition{Client: connect(t, milvus.Options{Address: proxy.Address()})}
	e.create(t, c)
	answerOnce := func(method string, reply protoadapt.MessageV1) {
		proxy.Inject(only(method, func(func() error) error {
			proxy.Heal()
			return milvustest.AnswerError{Reply: reply}
		}))
	}
	batch := batchOf(c, numbered(5))
	answerOnce("Insert", &milvuspb.MutationResult{InsertCnt: 4})
	wantKind(t, e.Insert(ctx, batch), "", "acknowledged 4 of 5 rows")
	// This is how Lite reports an exception, which the SDK takes for success.
	answerOnce("Insert", &milvuspb.MutationResult{InsertCnt: 5, Status: &commonpb.Status{Code: 1, Reason: "disk full"}})
	wantKind(t, e.Insert(ctx, batch), "", "disk full")

	answerOnce("Flush", &milvuspb.FlushResponse{Status: &commonpb.Status{Code: 8, Reason: "rate limit exceeded"}})
	check(t, e.Build(ctx, c, nil))
	proxy.Inject(only("DescribeIndex", func(func() error) error {
		return milvustest.AnswerError{Reply: &milvuspb.DescribeIndexResponse{IndexDescriptions: []*milvuspb.IndexDescription{
			{FieldName: "embedding", State: commonpb.IndexState_Failed, IndexStateFailReason: "too few rows"},
		}}}
	}))
	wantKind(t, e.Build(ctx, c, nil), fault.Config, "too few rows")

	check(t, e.Release(ctx, c.Name))
	answerOnce("GetLoadingProgress", &milvuspb.GetLoadingProgressResponse{Status: &commonpb.Status{Code: 3, Reason: "memory limit exceeded"}})
	wantKind(t, e.Load(ctx, c.Name, nil), "", "memory limit exceeded")
}

func TestClientOutlastsARestart(t *testing.T) {
	t.Parallel()
	ctx, servers, c := t.Context(), stacktest.Private(t), plain(t, spec.HNSW, spec.L2)
	address := stacktest.Up(t, servers, localstack.Milvus)[0].Address
	e := edition{Client: connect(t, milvus.Options{Address: address})}
	e.publish(t, c, numbered(10))
	check(t, second(servers.Down(ctx)))
	wantKind(t, second(e.Count(ctx, c)), "", "milvus at "+address+": count "+c.Name+": cannot reach the server")

	stacktest.Up(t, servers, localstack.Milvus)
	for deadline := time.After(time.Minute); second(e.Collections(ctx)) != nil; {
		select {
		case <-deadline:
			t.Fatal("the client did not connect again")
		case <-time.After(20 * time.Millisecond):
		}
	}
	for call, err := range reads(ctx, e, c) {
		wantIs(t, call, err, milvus.ErrNotLoaded)
	}
	check(t, e.Load(ctx, c.Name, nil))
	wantRows(t, e, c, numbered(10))
}

func TestBadCredentialsAreFinalAndStaySecret(t *testing.T) {
	t.Parallel()
	guarded := stacktest.FullMilvus()
	command := guarded.Command
	guarded.Command = func(ctx context.Context, in localstack.Instance) (localstack.Command, error) {
		c, err := command(ctx, in)
		c.Env = append(c.Env, "COMMON_SECURITY_AUTHORIZATIONENABLED=true")
		return c, err
	}
	// The usual probe has no credentials.
	guarded.Probe = func(ctx context.Context, ports localstack.Ports) error {
		client := milvus.New(milvus.Options{Address: ports.Address(localstack.MainPort), Username: "root", Password: "Milvus"})
		return errors.Join(second(client.Collections(ctx)), client.Close())
	}
	servers := stacktest.Private(t)
	servers.Extra = []localstack.Definition{guarded}
	address := stacktest.Up(t, servers, stacktest.MilvusFull)[0].Address

	check(t, second(connect(t, milvus.Options{Address: address, APIKey: "root:Milvus"}).Collections(t.Context())))
	for _, options := range []milvus.Options{{}, {Username: "root", Password: "hunter2"}, {APIKey: "hunter2"}} {
		options.Address = address
		err := second(connect(t, options).Collections(t.Context()))
		wantKind(t, err, fault.Config, "credentials")
		if err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the error has the secret: %v", err)
		}
	}
}
