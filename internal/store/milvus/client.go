// Package milvus is Feeder's only contact with Milvus. It hides the differences between
// Milvus Lite and the full server.
//
// It calls the SDK's gRPC stub and not its client, which resends inserts, caches schemas
// under aliases, and takes some failures for success.
package milvus

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"math"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/milvus-io/milvus-proto/go-api/v2/milvuspb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"

	"feeder/internal/fault"
	"feeder/internal/kind/vectors"
	"feeder/internal/telemetry"
)

const (
	dialTimeout = 5 * time.Second
	callTimeout = 2 * time.Minute
)

// Options says how to reach a server. APIKey takes the place of Username and Password.
type Options struct {
	Address, Database, Username, Password, APIKey string
	// TLS is nil for a plain connection.
	TLS *tls.Config
}

// Client is safe for concurrent use. It sends a request again only if the server has turned it away for its rate.
type Client struct {
	options Options
	headers []string
	conn    *grpc.ClientConn
	// unusable says why there is no conn.
	unusable error
	service  milvuspb.MilvusServiceClient
	version  atomic.Pointer[string]
}

// New makes no call. The client connects when it is first used, and again after an outage.
func New(options Options) *Client {
	c := &Client{options: options}
	if options.Database != "" {
		c.headers = append(c.headers, "dbname", options.Database)
	}
	if token := cmp.Or(options.APIKey, options.Username+":"+options.Password); token != ":" {
		c.headers = append(c.headers, "authorization", base64.StdEncoding.EncodeToString([]byte(token)))
	}
	transport := insecure.NewCredentials()
	if options.TLS != nil {
		transport = credentials.NewTLS(options.TLS)
	}
	dialOptions := []grpc.DialOption{
		grpc.WithTransportCredentials(transport),
		grpc.WithDisableRetry(),
		grpc.WithUnaryInterceptor(c.trace),
		grpc.WithDisableServiceConfig(),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second},
			MinConnectTimeout: dialTimeout,
		}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)),
	}
	c.conn, c.unusable = grpc.NewClient("passthrough:///"+options.Address, dialOptions...)
	c.service = milvuspb.NewMilvusServiceClient(c.conn)
	return c
}

// Store is one pipeline's collections.
type Store struct {
	*Client
	alias string
}

var _ vectors.Database = (*Store)(nil)

// Store returns the collections of a site's target. It makes no call.
func (c *Client) Store(site, name string) *Store {
	return &Store{Client: c, alias: aliasName(site, name)}
}

// trace also sees the failures that Milvus reports within a reply, which gRPC's own instrumentation takes for successes.
func (c *Client) trace(
	ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption,
) error {
	call := telemetry.StartCall(ctx, "milvus", path.Base(method))
	err := invoke(ctx, method, request, reply, conn, options...)
	if err == nil {
		call.End(c.replyError(reply))
	} else {
		call.End(cmp.Or(ctx.Err(), err))
	}
	return err
}

// Close ends the calls in flight.
func (c *Client) Close() error {
	if c.conn == nil {
		return nil
	}
	return c.conn.Close()
}

// serverVersion is what a server calls its build, such as v2.3.5.
type serverVersion string

func (v serverVersion) isLite() bool { return strings.HasPrefix(string(v), "milvus_lite") }

// matchesOnlyPrefixes reports whether like refuses a pattern that begins with a wildcard.
func (v serverVersion) matchesOnlyPrefixes() bool {
	return strings.HasPrefix(strings.TrimPrefix(string(v), "v"), "2.3.")
}

func (c *Client) serverVersion(ctx context.Context) (serverVersion, error) {
	version := c.version.Load()
	if version == nil {
		reply, err := call(ctx, c, c.service.GetVersion, &milvuspb.GetVersionRequest{})
		if err != nil {
			return "", err
		}
		version = &reply.Version
		c.version.Store(version)
	}
	return serverVersion(*version), nil
}

// isLite reports whether the server is Milvus Lite.
func (c *Client) isLite(ctx context.Context) (bool, error) {
	version, err := c.serverVersion(ctx)
	return version.isLite(), err
}

// liteWriters maps a collection on Lite to a channel that its one writer fills. All clients of the process share it.
var liteWriters sync.Map

func (c *Client) writerKey(collection string) string {
	return path.Join(c.options.Address, c.options.Database, collection)
}

// alone runs write with no other on the same collection, if the server is Lite, which has no such lock itself.
func (c *Client) alone(ctx context.Context, collection string, write func() error) error {
	lite, err := c.isLite(ctx)
	if err != nil {
		return err
	}
	if !lite {
		return write()
	}
	entry, _ := liteWriters.LoadOrStore(c.writerKey(collection), make(chan struct{}, 1))
	turn, _ := entry.(chan struct{})
	select {
	case turn <- struct{}{}:
		defer func() { <-turn }()
		return write()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// method is a method of the gRPC stub.
type method[Request, Reply any] func(context.Context, Request, ...grpc.CallOption) (Reply, error)

// call sends one request, and turns a failure in the transport or in the reply into an error.
func call[Request, Reply any](ctx context.Context, c *Client, send method[Request, Reply], request Request) (Reply, error) {
	return resending(ctx, func() (Reply, error) {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		return callUnbounded(ctx, c, send, request)
	})
}

func callUnbounded[Request, Reply any](ctx context.Context, c *Client, send method[Request, Reply], request Request) (Reply, error) {
	if c.unusable != nil {
		var none Reply
		return none, fault.Config.Errorf("the address is not host:port: %w", c.unusable)
	}
	reply, err := send(metadata.AppendToOutgoingContext(ctx, c.headers...), request)
	if err != nil {
		return reply, c.transportError(ctx, err)
	}
	return reply, c.replyError(reply)
}

// explain adds to *err, if it is set, what was being done and where.
func (c *Client) explain(err *error, doing, name string) {
	if *err != nil {
		*err = fmt.Errorf("milvus at %s: %s %s: %w", c.options.Address, doing, name, *err)
	}
}
