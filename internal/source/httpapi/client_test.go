package httpapi

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"feeder/internal/fault"
	"feeder/internal/source"
	"feeder/internal/spec"
)

func TestStatusesDecideWhetherToRetry(t *testing.T) {
	for status, kinds := range map[int][2]fault.Kind{
		400: {fault.Config, fault.BadInput}, 404: {fault.Config, fault.BadInput}, 410: {fault.Config, fault.BadInput},
		401: {fault.Config, fault.Config}, 403: {fault.Config, fault.Config},
		202: {fault.BadInput, fault.BadInput}, 204: {fault.BadInput, fault.BadInput}, 206: {fault.BadInput, fault.BadInput},
		408: {}, 429: {}, 500: {}, 503: {},
	} {
		for page, kind := range kinds {
			f := serve(t, byToken, func(w http.ResponseWriter, r *http.Request) {
				if number(r, "cursor") == page {
					w.WriteHeader(status)
				}
				fmt.Fprint(w, `{"data":[],"meta":{"next":1}}`)
			})
			fails(t, read(t, f, byID, true).err, kind, fmt.Sprintf("page %d: status %d", page+1, status))
		}
	}
}

func TestABrokenAnswerIsTransient(t *testing.T) {
	for says, handler := range map[string]http.HandlerFunc{
		"timeout": func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
		"no complete answer": func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprint(w, "[]")
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		},
	} {
		fails(t, read(t, serve(t, spec.HTTP{Timeout: 20 * time.Millisecond}, handler), byID, false).err, "", says)
	}
	err := read(t, serve(t, spec.HTTP{}, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "100")
		fmt.Fprint(w, "[]")
	}), byID, false).err
	fails(t, err, "", "cut short")
	if errors.Is(err, io.ErrUnexpectedEOF) {
		t.Error("the error passes for an end of data")
	}
}

func TestAnswersAreBoundedAfterDecompression(t *testing.T) {
	f := serve(t, spec.HTTP{Timeout: time.Hour}, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		z, _ := gzip.NewWriterLevel(w, gzip.BestSpeed)
		defer z.Close()
		for range maxBodyBytes>>20 + 1 {
			fmt.Fprint(z, strings.Repeat(" ", 1<<20))
		}
	})
	fails(t, read(t, f, byID, false).err, fault.BadInput, "larger than")
	fails(t, read(t, serve(t, spec.HTTP{}, script("["+strings.Repeat("0,", maxRecords)+"0]")), byID, false).err, fault.BadInput, "smaller pages")
}

func refusing(times int, retryAfter string, requests *int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		*requests++
		if *requests <= times {
			w.Header().Set("Date", "Sun, 01 Mar 2026 10:00:00 GMT")
			w.Header().Set("Retry-After", retryAfter)
			w.WriteHeader(http.StatusTooManyRequests)
		}
		fmt.Fprint(w, `[{"id":1}]`)
	}
}

func TestRetryAfterIsHonouredWithinBounds(t *testing.T) {
	for _, c := range []struct {
		header          string
		refusals, waits int
		requests        int
		says            string
	}{
		{"10", 2, 20, 3, ""},
		{"Sun, 01 Mar 2026 10:00:30 GMT", 1, 30, 2, ""},
		{"2", 99, 2 * maxRefusals, maxRefusals + 1, "after waiting 5 times"},
		{"0", 99, 0, maxRefusals + 1, "after waiting 5 times"},
		{"3600", 1, 0, 1, "asks for 1h"},
		{"1e30", 1, 0, 1, "asks for"},
		{"later", 1, 0, 1, "status 429"},
	} {
		bothWays(t, c.header, func(t *testing.T, stepwise bool) {
			t.Helper()
			synctest.Test(t, func(t *testing.T) {
				requests, start := 0, time.Now()
				got := read(t, simulate(t, spec.HTTP{}, refusing(c.refusals, c.header, &requests)), byID, stepwise)
				if c.says == "" {
					got.hasRows(t, `1 {"id":"1"}`)
				} else {
					fails(t, got.err, "", c.says)
				}
				equal(t, requests, c.requests)
				equal(t, got.pages-len(got.rows), c.waits)
				equal(t, time.Since(start), time.Duration(c.waits)*time.Second)
			})
		})
	}
}

func TestTheRateLimitSpansCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, start := byToken, time.Now()
		s.Interval, s.Watermark = 3*time.Second, "at"
		var times []time.Duration
		handler := func(w http.ResponseWriter, _ *http.Request) {
			times = append(times, time.Since(start))
			fmt.Fprintf(w, `{"at":1,"data":[{"id":%d}],"meta":{"next":%[1]d}}`, len(times))
		}
		f, q, pages := simulate(t, s, handler), byID, 0
		if _, err := f.Head(t.Context(), source.HeadRequest{}); err != nil {
			t.Fatal(err)
		}
		for ; len(times) < 3; f = simulate(t, s, handler) {
			for page, err := range f.Scan(t.Context(), q) {
				if err != nil {
					t.Fatal(err)
				}
				pages++
				if len(page.Rows) > 0 {
					q.After = page.Resume
					break
				}
			}
		}
		equal(t, times, []time.Duration{0, 3 * time.Second, 6 * time.Second})
		equal(t, pages, 8)
	})
}

func TestAWaitEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 2500*time.Millisecond)
		defer cancel()
		var last error
		for _, err := range simulate(t, spec.HTTP{}, refusing(1, "60", new(int))).Scan(ctx, byID) {
			last = err
		}
		equal(t, errors.Is(last, context.DeadlineExceeded), true)
	})
}
