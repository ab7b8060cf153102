package telemetry

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"net/http"
	"os"
	"strconv"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"feeder/internal/fault"
)

// CallSpans is how many calls to stores get a span in one request, or in one attempt of a step.
const CallSpans = 32

// tally is of the calls within one piece of work.
type tally struct {
	spans                int64
	calls, failed, nanos atomic.Int64
}

type tallyKey struct{}

// TraceCalls gives a span to so many of the calls to stores under ctx, if its span is recorded. Elsewhere a call has
// none, so background work starts no traces. Call total before ending ctx's span, to put the sum of all calls on that.
func TraceCalls(ctx context.Context, spans int64) (_ context.Context, total func()) {
	span := trace.SpanFromContext(ctx)
	if !span.IsRecording() {
		return ctx, func() {}
	}
	t := &tally{spans: spans}
	return context.WithValue(ctx, tallyKey{}, t), func() {
		if calls := t.calls.Load(); calls > 0 {
			span.SetAttributes(attribute.Int64("feeder.store.calls", calls), attribute.Int64("feeder.store.failures", t.failed.Load()),
				attribute.Float64("feeder.store.seconds", time.Duration(t.nanos.Load()).Seconds()))
		}
	}
}

// A Call is one to a store. The zero value is one that is not traced.
type Call struct {
	tally *tally
	began time.Time
	span  trace.Span
}

// StartCall begins a call. The operation must be a word of the protocol, and never a key, a value or a query.
func StartCall(ctx context.Context, system, operation string) Call {
	t, _ := ctx.Value(tallyKey{}).(*tally)
	if t == nil {
		return Call{}
	}
	c := Call{tally: t, began: time.Now()}
	if t.calls.Add(1) <= t.spans {
		_, c.span = trace.SpanFromContext(ctx).TracerProvider().Tracer(scope).Start(ctx, system+" "+operation,
			trace.WithSpanKind(trace.SpanKindClient),
			trace.WithAttributes(attribute.String("db.system.name", system), attribute.String("db.operation.name", operation)))
	}
	return c
}

// End ends the call, which has failed unless err is nil.
func (c Call) End(err error) {
	if c.tally == nil {
		return
	}
	c.tally.nanos.Add(int64(time.Since(c.began)))
	if err != nil {
		c.tally.failed.Add(1)
	}
	if c.span != nil {
		if err != nil {
			Fail(c.span, errorType(err))
		}
		c.span.End()
	}
}

// Fail marks a span with a kind of error. It takes no error's text, which may quote users' data.
func Fail(span trace.Span, kind string) {
	span.SetAttributes(attribute.String("error.type", kind))
	span.SetStatus(codes.Error, kind)
}

// statusError is an HTTP status that means trouble at the server.
type statusError int

func (s statusError) Error() string { return strconv.Itoa(int(s)) }

func errorType(err error) string {
	if status, ok := errors.AsType[statusError](err); ok {
		return status.Error()
	}
	switch {
	case errors.Is(err, context.Canceled):
		return "cancelled"
	case errors.Is(err, context.DeadlineExceeded), os.IsTimeout(err):
		return "timeout"
	}
	return cmp.Or(string(fault.KindOf(err)), "error")
}

// Transport traces the calls to a store that speaks HTTP, each until its answer's headers have come.
type Transport struct {
	*http.Transport
	System    string
	Operation func(*http.Request) string
}

// RoundTrip passes the trace on with a call that has a span.
func (t Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	if ctx.Value(tallyKey{}) == nil {
		return t.Transport.RoundTrip(request)
	}
	call := StartCall(ctx, t.System, t.Operation(request))
	if call.span != nil {
		request = request.Clone(ctx)
		propagation.TraceContext{}.Inject(trace.ContextWithSpan(ctx, call.span), propagation.HeaderCarrier(request.Header))
	}
	response, err := t.Transport.RoundTrip(request)
	if err == nil && (response.StatusCode >= http.StatusInternalServerError || response.StatusCode == http.StatusTooManyRequests) {
		call.End(statusError(response.StatusCode))
	} else {
		call.End(err)
	}
	return response, err
}

// Pass continues ctx's trace in a request to feeder-serve. With none, it asks for none to be started, as for a probe.
func Pass(ctx context.Context, header http.Header) {
	if !trace.SpanContextFromContext(ctx).IsValid() {
		traceID, spanID := ids{}.NewIDs(ctx)
		ctx = trace.ContextWithSpanContext(ctx, trace.NewSpanContext(trace.SpanContextConfig{TraceID: traceID, SpanID: spanID}))
	}
	propagation.TraceContext{}.Inject(ctx, propagation.HeaderCarrier(header))
}

type seedKey struct{}

// Seeded makes the ids of a span that is started from ctx depend on seed alone, so that any process can start the same span again.
func Seeded(ctx context.Context, seed string) context.Context {
	return context.WithValue(ctx, seedKey{}, seed)
}

// ids are random, unless Seeded.
type ids struct{}

func (ids) NewIDs(ctx context.Context) (trace.TraceID, trace.SpanID) {
	var bytes [sha256.Size]byte
	if seed, ok := ctx.Value(seedKey{}).(string); ok {
		bytes = sha256.Sum256([]byte(seed))
	} else {
		_, _ = rand.Read(bytes[:24]) // it cannot fail
	}
	return trace.TraceID(bytes[:16]), trace.SpanID(bytes[16:24])
}

func (g ids) NewSpanID(ctx context.Context, _ trace.TraceID) trace.SpanID {
	_, id := g.NewIDs(ctx)
	return id
}
