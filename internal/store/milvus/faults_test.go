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
	"feeder/internal/kind/vectors"
	"feeder/internal/kind/vectors/storetest"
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
		ctx, c, proxy := t.Context(), storetest.Plain(spec.Flat, spec.L2), milvustest.Proxy(t, e.address)
		e.Fixture = fixture(t, proxy.Address())
		swallow := func(method string) { proxy.Inject(only(method, func(func() error) error { return nil })) }
		swallow("CreateCollection")
		e.WantIs(vectors.ErrNoCollection, map[string]error{"Create": e.DB.Create(ctx, c)})
		proxy.Heal()
		e.Create(c)

		var sent atomic.Int32
		proxy.Inject(only("Insert", func(forward func() error) error {
			sent.Add(1)
			return errors.Join(forward(), errors.New("reply lost"))
		}))
		batch := e.DB.NewBatch(c, false, storetest.Quiet)
		for _, row := range storetest.Numbered(5) {
			batch.Add(row)
		}
		e.WantKind(batch.Write(ctx), "", "reply lost")
		e.Must(batch.Write(ctx))
		if sent.Load() != 1 {
			t.Errorf("sent %d inserts, want one and then an empty batch", sent.Load())
		}
		swallow("Insert")
		e.Must(e.Write(c, false, storetest.Numbered(9)))

		swallow("CreateIndex")
		e.WantKind(e.DB.Build(ctx, c, storetest.Quiet), "", "has no index")
		proxy.Heal()
		e.Open(c)
		e.WantCount(c, 5)
		for method, call := range map[string]func() error{
			"CreateAlias":    func() error { return e.DB.Expose(ctx, c.ID) },
			"DropCollection": func() error { return e.DB.Drop(ctx, c.ID) },
			"Query":          func() error { return second(e.DB.Count(ctx, c)) },
			"Search": func() error {
				return second(e.DB.Search(ctx, c, vectors.Request{Vectors: [][]float32{storetest.Vector(0)}, Limit: 1}))
			},
		} {
			swallow(method)
			e.WantKind(call(), "", "the server")
		}
		swallow("LoadCollection")
		e.Must(e.DB.Release(ctx, c.ID))
		e.WantKind(e.DB.Load(ctx, c.ID, storetest.Quiet), "", "gave up")

		// A request that the server is slow to answer still reports progress, and can be cancelled.
		waiting, cancel := context.WithCancel(ctx)
		proxy.Inject(only("LoadCollection", func(func() error) error {
			<-ctx.Done()
			return ctx.Err()
		}))
		e.WantIs(context.Canceled, map[string]error{"Load": e.DB.Load(waiting, c.ID, func(string) { cancel() })})
		proxy.Heal()
	})
}

func TestFailuresInsideRepliesAreErrors(t *testing.T) {
	t.Parallel()
	ctx, c, proxy := t.Context(), storetest.Plain(spec.Flat, spec.L2), milvustest.Proxy(t, stacktest.Address(t, localstack.Milvus))
	e := fixture(t, proxy.Address())
	e.Create(c)
	answerOnce := func(method string, reply protoadapt.MessageV1) {
		proxy.Inject(only(method, func(func() error) error {
			proxy.Heal()
			return milvustest.AnswerError{Reply: reply}
		}))
	}
	rows := storetest.Numbered(5)
	answerOnce("Insert", &milvuspb.MutationResult{InsertCnt: 4})
	e.WantKind(e.Write(c, false, rows), "", "acknowledged 4 of 5 rows")
	// This is how Lite reports an exception, which the SDK takes for success.
	answerOnce("Insert", &milvuspb.MutationResult{InsertCnt: 5, Status: &commonpb.Status{Code: 1, Reason: "disk full"}})
	e.WantKind(e.Write(c, false, rows), "", "disk full")

	answerOnce("Flush", &milvuspb.FlushResponse{Status: &commonpb.Status{Code: 8, Reason: "rate limit exceeded"}})
	e.Must(e.DB.Build(ctx, c, storetest.Quiet))
	proxy.Inject(only("DescribeIndex", func(func() error) error {
		return milvustest.AnswerError{Reply: &milvuspb.DescribeIndexResponse{IndexDescriptions: []*milvuspb.IndexDescription{
			{FieldName: "embedding", State: commonpb.IndexState_Failed, IndexStateFailReason: "too few rows"},
		}}}
	}))
	e.WantKind(e.DB.Build(ctx, c, storetest.Quiet), fault.Config, "too few rows")

	e.Must(e.DB.Release(ctx, c.ID))
	answerOnce("GetLoadingProgress", &milvuspb.GetLoadingProgressResponse{Status: &commonpb.Status{Code: 3, Reason: "memory limit exceeded"}})
	e.WantKind(e.DB.Load(ctx, c.ID, storetest.Quiet), "", "memory limit exceeded")
}

func TestClientOutlastsARestart(t *testing.T) {
	t.Parallel()
	ctx, servers, c := t.Context(), stacktest.Private(t), storetest.Plain(spec.HNSW, spec.L2)
	address := stacktest.Up(t, servers, localstack.Milvus)[0].Address
	e := fixture(t, address)
	e.Publish(c, storetest.Numbered(10))
	e.Must(second(servers.Down(ctx)))
	e.WantKind(second(e.DB.Count(ctx, c)), "", "milvus at "+address+": count "+e.DB.CollectionName(c.ID)+": cannot reach the server")

	stacktest.Up(t, servers, localstack.Milvus)
	for deadline := time.After(time.Minute); second(e.DB.Versions(ctx)) != nil; {
		select {
		case <-deadline:
			t.Fatal("the client did not connect again")
		case <-time.After(20 * time.Millisecond):
		}
	}
	e.WantIs(vectors.ErrNotLoaded, e.Reads(c))
	e.Must(e.DB.Load(ctx, c.ID, storetest.Quiet))
	e.WantRows(c, storetest.Numbered(10))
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

	e := storetest.Fixture{T: t}
	e.Must(second(connect(t, milvus.Options{Address: address, APIKey: "root:Milvus"}).Collections(t.Context())))
	for _, options := range []milvus.Options{{}, {Username: "root", Password: "hunter2"}, {APIKey: "hunter2"}} {
		options.Address = address
		err := second(connect(t, options).Collections(t.Context()))
		e.WantKind(err, fault.Config, "credentials")
		if err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the error has the secret: %v", err)
		}
	}
}
