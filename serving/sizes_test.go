package serving_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"

	"feeder/internal/featureapi"
	"feeder/internal/kind/features/storetest"
	"feeder/internal/record"
	"feeder/serving"
)

// allocated counts the whole process's bytes, so its test must not be parallel.
func allocated(work func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestAReadThatIsTooLargeIsRefusedBeforeItIsHeld(t *testing.T) {
	s := emptyShop(t, nil)
	wide := record.Row{Key: "7"}
	var schema record.Schema
	for i := range 2000 {
		schema = append(schema, record.Column{Name: fmt.Sprint("f", i), Type: record.Float})
		wide.Values = append(wide.Values, record.FloatValue(1.5))
	}
	s.publish("users", "v1", schema, wide)
	s.publish("items", "v1", record.Schema{{Name: "text", Type: record.String}},
		record.Row{Key: "7", Values: []record.Value{record.StringValue(strings.Repeat("x", 100_000))}})
	s.start(serving.All)

	const rows, reply = "keys: their rows take over 128 MiB", "keys: the reply would be over 64 MiB"
	for _, tt := range []struct{ route, body, refusal string }{
		{"POST /v1/features", `{"pipeline":"items","keys":[` + repeated("7", 5000) + `]}`, rows},
		{"POST /get-online-features", `{"feature_service":"users","entities":{"user_id":[` + repeated("8", 10_000) + `]}}`, reply},
	} {
		if bytes := allocated(func() { s.call(tt.route, tt.body).want(413, tt.refusal) }); bytes > 300<<20 {
			t.Errorf("%s: the refusal allocated %d MiB", tt.route, bytes>>20)
		}
	}
	s.call("POST /v1/features", `{"pipeline":"users","keys":[7]}`).want(200, "")
}

func TestManyKeysComeBackInOrder(t *testing.T) {
	const stored, asked = 2000, 3000
	s := serve(t, "users")
	s.Publish("v1", storetest.Rows(stored, 0))
	var request featureapi.Request
	for i := range asked {
		request.Keys = append(request.Keys, featureapi.Key(strconv.Itoa(i*7%asked)))
	}
	response, err := featureapi.Ask(t.Context(), s.url, request)
	must(t, err)
	equal(t, "results", len(response.Results), asked)
	for i, got := range response.Results {
		n, want := i*7%asked, json.RawMessage("null")
		if n < stored {
			want = fmt.Appendf(nil, `{"n":%d}`, n)
		}
		equal(t, "a result", fmt.Sprintf("%s %t %s", got.Key, got.Found, got.Value), fmt.Sprintf("%d %t %s", n, n < stored, want))
	}
}

func TestBodiesInHandAreBoundedOnEveryRoute(t *testing.T) {
	const token = "a-token-for-publishing"
	s := emptyShop(t, settings{"publish_token": token})
	s.publish("users", "v1", record.Schema{{Name: "n", Type: record.Int64}}, record.Row{Key: "7", Values: []record.Value{record.IntValue(1)}})
	s.start(serving.All)
	send := func(path string, body io.Reader) *httptest.ResponseRecorder {
		w, r := httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), http.MethodPost, path, body)
		r.Header.Set("Authorization", "Bearer "+token)
		s.server.ServeHTTP(w, r)
		return w
	}
	padding := strings.Repeat(" ", 1_000_000)

	// A write to a pipe returns once the server has read it, or has answered.
	var stalled []*io.PipeWriter
	var answered sync.WaitGroup
	for range 20 {
		from, to := io.Pipe()
		answered.Go(func() {
			send(featureapi.Path, from)
			_ = from.Close()
		})
		_, _ = io.WriteString(to, padding)
		stalled = append(stalled, to)
	}
	const read = `{"pipeline":"users","keys":[7]}`
	publish := "/v1/store/catalog?kind=features&name=users&site=" + s.site
	for path, body := range map[string]string{
		featureapi.Path: padding, "/get-online-features": padding, "/v1/recommend": padding, publish: strings.Repeat(padding, 8),
	} {
		if w := send(path, strings.NewReader(body)); w.Code != 503 || !strings.Contains(w.Body.String(), "other requests hold the memory") {
			t.Errorf("%s: got %d %s", path, w.Code, w.Body)
		}
	}
	equal(t, "a small read meanwhile", send(featureapi.Path, strings.NewReader(read)).Code, 200)
	for _, to := range stalled {
		_ = to.Close()
	}
	answered.Wait()
	equal(t, "a large body afterwards", send(featureapi.Path, strings.NewReader(padding+read)).Code, 200)
}
