// Package load makes calls at a steady rate, for the drill and the benchmarks.
package load

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"
)

// Open starts call number n at its due time, whether or not earlier ones have ended, until ctx ends. It then waits for them.
// A latency that is counted from due includes every stall, also one of the caller.
func Open(ctx context.Context, perSecond float64, call func(n int, due time.Time)) {
	var calls sync.WaitGroup
	defer calls.Wait()
	for n, start := 0, time.Now(); ; n++ {
		due := start.Add(time.Duration(float64(n) / perSecond * float64(time.Second)))
		time.Sleep(time.Until(due))
		if ctx.Err() != nil {
			return
		}
		calls.Go(func() { call(n, due) })
	}
}

// Percentile returns zero for no times.
func Percentile(times []time.Duration, percent int) time.Duration {
	if len(times) == 0 {
		return 0
	}
	return slices.Sorted(slices.Values(times))[min(len(times)*percent/100, len(times)-1)]
}

var client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 1024, DisableCompression: true}, Timeout: time.Minute}

// Send returns the body of a 200, and an error for anything else.
func Send(method, url string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(context.Background(), method, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s: %s", url, response.Status, answer)
	}
	return answer, err
}
