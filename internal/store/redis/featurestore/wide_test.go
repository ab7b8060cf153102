package featurestore_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"feeder/internal/kind/features"
	"feeder/internal/record"
	"feeder/internal/spec"
	"feeder/internal/store/redis/featurestore"
	"feeder/internal/store/redis/redisclient"
)

func TestWideEventsFitTheLimitOnArguments(t *testing.T) {
	for _, shape := range []struct{ events, columns int }{{200, 20}, {2, 2500}} {
		f := shared(t)
		events := make([]features.Event, shape.events)
		for i := range events {
			events[i] = features.Event{Key: "7", ID: fmt.Sprint(i), Time: time.Unix(int64(i+1), 0)}
			for column := range shape.columns {
				events[i].Latest = append(events[i].Latest, features.Cell{Column: fmt.Sprint(i, "-", column), Value: record.IntValue(1)})
			}
		}
		outcomes, err := featurestore.New(redisclient.Wrap(f.user), f.site, spec.Features, "users").RealtimeUpdate(t.Context(), events)
		f.Must(err)
		stored := f.redis.HLen(t.Context(), f.keys("events:*:e:7")[0]).Val()
		if want := slices.Repeat([]features.Outcome{features.Applied}, shape.events); !slices.Equal(outcomes, want) || int(stored) != shape.events*shape.columns {
			t.Errorf("%+v: got %q and %d columns", shape, outcomes, stored)
		}
	}
}
