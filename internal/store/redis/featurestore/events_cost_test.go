package featurestore_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"feeder/internal/kind/features"
	"feeder/internal/record"
	"feeder/internal/run/catalog"
	"feeder/internal/spec"
)

// afterEach is a hook that is called for each command that has run.
type afterEach func(redis.Cmder)

func (afterEach) DialHook(next redis.DialHook) redis.DialHook { return next }

func (h afterEach) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, command redis.Cmder) error {
		defer h(command)
		return next(ctx, command)
	}
}

func (h afterEach) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, commands []redis.Cmder) error {
		err := next(ctx, commands)
		for _, command := range commands {
			h(command)
		}
		return err
	}
}

func (f fixture) apply(events []features.Event) {
	f.T.Helper()
	_, err := f.RealtimeUpdate(f.T.Context(), events)
	f.Must(err)
}

func sightings(count, most int, from time.Time) []features.Event {
	events := make([]features.Event, count)
	for i := range events {
		at := from.Add(time.Duration(i) * time.Millisecond)
		events[i] = features.Event{Key: "hot", Time: at, Recent: []features.Sighting{{Column: "seen", Value: at.String(), Max: most}}}
	}
	return events
}

func TestAHotKeyIsCountedAndSweptInSmallSteps(t *testing.T) {
	const size, step = 10_000, 4000
	f, ctx, cut := shared(t), t.Context(), time.Date(2025, time.March, 1, 0, 0, 0, 0, time.UTC)
	events := sightings(size, size, cut)
	for i := range events {
		at := cut.Add(-time.Duration(i+1) * time.Minute)
		events[i].ID, events[i].Bucket = fmt.Sprint(i), catalog.BucketOf(at, at, time.Minute)
		events[i].Sums = []features.Cell{{Column: "n", Value: record.IntValue(1)}}
	}
	f.apply(events)
	v := f.Candidate("v1", 0)
	v.Realtime = &catalog.Boundary{Cut: cut, Served: spec.Served{
		Sum: []string{"n"}, Bucket: time.Minute,
		Recent: []spec.Recent{{Name: "seen", Max: size}}, Expire: map[string]time.Duration{"seen": time.Hour},
	}}
	f.Must(f.BeginBatchUpdate(ctx, v))
	f.Must(f.Seal(ctx, v.ID))
	f.Must(f.Record(ctx, v.ID, v.Turn, catalog.Review{}))
	f.Must(f.CommitBatchUpdate(ctx, catalog.Commit{Version: v.ID, Turn: v.Turn}))
	f.Must(f.Settle(ctx, v.ID, 1))
	_, err := f.RaiseFloor(ctx, time.Time{})
	f.Must(err)

	shard := strings.TrimSuffix(f.keys("events:*:e:hot")[0], "e:hot")
	entries := func() int64 {
		return f.redis.HLen(ctx, shard+"e:hot").Val() + f.redis.HLen(ctx, shard+"counts").Val() + f.redis.ZCard(ctx, shard+"r:seen:hot").Val()
	}
	left := entries()
	f.user.AddHook(afterEach(func(command redis.Cmder) {
		now, read := entries(), 0
		switch reply := command.(type) {
		case *redis.MapStringStringCmd:
			read = len(reply.Val())
		case *redis.ScanCmd:
			pairs, _ := reply.Val()
			read = len(pairs) / 2
		}
		if left-now > step || read > step {
			t.Errorf("one %s removed %d entries and read %d", command.Name(), left-now, read)
		}
		left = now
	}))
	counts, err := f.CountEvents(ctx)
	f.Must(err)
	for cursor, done := "", false; !done; done = cursor == "" {
		cursor, err = f.Sweep(ctx, cursor)
		f.Must(err)
	}
	if len(counts) != size || left != 0 {
		t.Errorf("%d buckets were counted, and %d entries are left", len(counts), left)
	}
}

func TestAShortenedListIsCutALittleAtATime(t *testing.T) {
	f, start := shared(t), time.Unix(1e9, 0)
	f.apply(sightings(1000, 1000, start))
	length := func() int64 { return f.redis.ZCard(t.Context(), f.keys("events:*:r:seen:hot")[0]).Val() }
	f.apply(sightings(1, 10, start.Add(time.Hour)))
	afterOne := length()
	f.apply(sightings(100, 10, start.Add(2*time.Hour)))
	if afterOne < 900 || length() != 10 {
		t.Errorf("the list has %d values after one event, and %d after 100 more", afterOne, length())
	}
}

func TestLargeValuesAreSpreadOverScripts(t *testing.T) {
	f, large := shared(t), record.StringValue(strings.Repeat("x", 100_000))
	events := make([]features.Event, 60)
	for i := range events {
		events[i] = features.Event{Key: "hot", Time: time.Unix(int64(i+1), 0), Latest: []features.Cell{{Column: "bio", Value: large}}}
	}
	f.user.AddHook(afterEach(func(command redis.Cmder) {
		var size int
		for _, arg := range command.Args() {
			value, _ := arg.([]byte)
			size += len(value)
		}
		if size > 2<<20 {
			t.Errorf("one %s took %d bytes", command.Name(), size)
		}
	}))
	f.apply(events)
}
