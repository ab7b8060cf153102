package receipt_test

import (
	"encoding/json"
	"testing"
	"time"

	"feeder/internal/run/receipt"
)

func at(second int64) time.Time { return time.Unix(1_800_000_000+second, 0) }

func TestEachDelayHasItsOwnTwoTimestamps(t *testing.T) {
	r := receipt.Receipt{Covers: at(0), Times: receipt.Times{Start: at(50), UpstreamReady: at(100), Began: at(130), Confirmed: at(200), End: at(201)}}
	for outcome, want := range map[receipt.Outcome]string{
		receipt.Published: `{"sync_seconds":71,"publish_delay_seconds":100,"end_to_end_seconds":200}`,
		receipt.Unchanged: `{"sync_seconds":71,"publish_delay_seconds":null,"end_to_end_seconds":null}`,
	} {
		r.Outcome = outcome
		if got, _ := json.Marshal(r.Delays()); string(got) != want {
			t.Errorf("%s: got %s, want %s", outcome, got, want)
		}
	}
}

func TestALongTimelineStaysSmallAndCountsEveryTask(t *testing.T) {
	var line receipt.Timeline
	for i := range int64(1000) {
		line.Add(receipt.Span{Step: []string{"fetch", "write"}[i%2], Start: at(i), End: at(i + 1)})
	}
	tasks := 0
	for _, span := range line {
		tasks += max(span.Tasks, 1)
	}
	if last := line[len(line)-1]; len(line) > 40 || tasks != 1000 || !last.End.Equal(at(1000)) {
		t.Fatalf("%d spans of %d tasks, the last %+v", len(line), tasks, last)
	}
}
