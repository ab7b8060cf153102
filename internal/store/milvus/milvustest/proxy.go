// Package milvustest lets tests disturb the calls to a real Milvus, and look at it as another team's client would.
package milvustest

import (
	"context"
	"errors"
	"math"
	"net"
	"path"
	"sync/atomic"
	"testing"

	"github.com/milvus-io/milvus-proto/go-api/v2/commonpb"
	"github.com/milvus-io/milvus-proto/go-api/v2/milvuspb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/protoadapt"
	"google.golang.org/protobuf/types/known/emptypb"
)

// Hook decides the fate of one call to a method such as "Insert" or "AlterAlias". Hooks run concurrently.
//
// It may block, and may call forward any number of times, also after the caller has gone.
// If it returns an error, the caller gets that, as gRPC Unavailable unless it has a code.
// Otherwise the caller gets the outcome of the last forward, or a bare success if there was none.
type Hook = func(method string, forward func() error) error

// AnswerError is what a Hook returns to give the caller a reply of its own making.
type AnswerError struct{ Reply protoadapt.MessageV1 }

func (a AnswerError) Error() string { return a.Reply.String() }

// P is a proxy in front of a Milvus.
type P struct {
	address  string
	upstream *grpc.ClientConn
	hook     atomic.Pointer[Hook]
}

// Proxy starts a proxy that forwards every call, until the test ends.
func Proxy(tb testing.TB, upstream string) *P {
	tb.Helper()
	conn, err := grpc.NewClient(upstream, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)))
	must(tb, err)
	listener, err := new(net.ListenConfig).Listen(tb.Context(), "tcp", "127.0.0.1:0")
	must(tb, err)
	p := &P{address: listener.Addr().String(), upstream: conn}
	server := grpc.NewServer(grpc.UnknownServiceHandler(p.handle), grpc.MaxRecvMsgSize(math.MaxInt32))
	go func() { _ = server.Serve(listener) }()
	tb.Cleanup(func() {
		server.Stop()
		_ = conn.Close()
	})
	return p
}

// Address returns the proxy's host:port.
func (p *P) Address() string { return p.address }

// Inject puts the calls that come from now on through the hook.
func (p *P) Inject(hook Hook) { p.hook.Store(&hook) }

// Heal removes the hook. It does not free the calls that the hook holds.
func (p *P) Heal() { p.hook.Store(nil) }

// handle carries messages as Empty, which keeps the fields that it does not know.
func (p *P) handle(_ any, stream grpc.ServerStream) error {
	fullMethod, _ := grpc.MethodFromServerStream(stream)
	method, request := path.Base(fullMethod), new(emptypb.Empty)
	if err := stream.RecvMsg(request); err != nil {
		return err
	}
	headers, _ := metadata.FromIncomingContext(stream.Context())
	ctx := metadata.NewOutgoingContext(context.WithoutCancel(stream.Context()), headers)
	var reply *emptypb.Empty
	var outcome error
	forward := func() error {
		reply = new(emptypb.Empty)
		outcome = p.upstream.Invoke(ctx, fullMethod, request, reply)
		return outcome
	}
	if hook := p.hook.Load(); hook == nil {
		_ = forward()
	} else if err := (*hook)(method, forward); err != nil {
		if answer, ok := errors.AsType[AnswerError](err); ok {
			return stream.SendMsg(answer.Reply)
		}
		if _, coded := status.FromError(err); coded {
			return err
		}
		return status.Error(codes.Unavailable, err.Error())
	}
	switch {
	case outcome != nil:
		return outcome
	case reply != nil:
		return stream.SendMsg(reply)
	case method == "Insert", method == "Upsert":
		return acknowledge(stream, request)
	default:
		return stream.SendMsg(new(emptypb.Empty))
	}
}

// acknowledge claims that a write's rows are stored. The requests to insert and to upsert have the same fields.
func acknowledge(stream grpc.ServerStream, request *emptypb.Empty) error {
	var write milvuspb.InsertRequest
	if err := proto.Unmarshal(request.ProtoReflect().GetUnknown(), protoadapt.MessageV2Of(&write)); err != nil {
		return err
	}
	rows := int64(write.GetNumRows())
	return stream.SendMsg(&milvuspb.MutationResult{Status: &commonpb.Status{}, InsertCnt: rows, UpsertCnt: rows})
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
