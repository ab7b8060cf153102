package elasticsearch_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"feeder/internal/store/elasticsearch"
)

const password = "hunter2"

type answer struct {
	status int
	body   string
}

// meddler answers a request in the server's place. forward sends a body on to the server.
type meddler func(body string, forward func(body string) answer) answer

// through returns the same store behind a proxy, which hands requests to that endpoint to meddle, one at a time.
func (f *fixture) through(endpoint string, meddle meddler) *elasticsearch.Store {
	server := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: f.address})
	var mu sync.Mutex
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		forward := func(body string) answer {
			r.Body, r.ContentLength = io.NopCloser(strings.NewReader(body)), int64(len(body))
			reply := httptest.NewRecorder()
			server.ServeHTTP(reply, r)
			return answer{reply.Code, reply.Body.String()}
		}
		var a answer
		if strings.HasSuffix(r.URL.Path, "/"+endpoint) {
			mu.Lock()
			defer mu.Unlock()
			a = meddle(string(body), forward)
		} else {
			a = forward(string(body))
		}
		w.WriteHeader(a.status)
		_, _ = io.WriteString(w, a.body)
	}))
	f.T.Cleanup(proxy.Close)
	return f.open("http://feeder:"+password+"@"+proxy.Listener.Addr().String(), "movies")
}

func always(status int, body string) meddler {
	return func(string, func(string) answer) answer { return answer{status, body} }
}

// rewrite replaces text in the server's answers.
func rewrite(from, to string) meddler {
	return func(body string, forward func(string) answer) answer {
		a := forward(body)
		return answer{a.status, strings.Replace(a.body, from, to, 1)}
	}
}

// items answers for the documents of a bulk request for which fake returns an item, and forwards the others.
func items(fake func(key string) string) meddler {
	return func(body string, forward func(string) answer) answer {
		var replies []string
		var rest bytes.Buffer
		for lines := range slices.Chunk(slices.Collect(strings.Lines(body)), 2) {
			reply := fake(gjson.Get(lines[0], "index._id").Str)
			replies = append(replies, reply)
			if reply == "" {
				rest.WriteString(lines[0] + lines[1])
			} else {
				replies[len(replies)-1] = `{"index":` + reply + `}`
			}
		}
		if rest.Len() > 0 {
			next := 0
			for _, item := range gjson.Get(forward(rest.String()).body, "items").Array() {
				next += slices.Index(replies[next:], "")
				replies[next] = item.Raw
			}
		}
		return answer{http.StatusOK, `{"items":[` + strings.Join(replies, ",") + `]}`}
	}
}

// refusal has the form of both a failed request and a failed item.
func refusal(status int, errorType string) string {
	return fmt.Sprintf(`{"status":%d,"error":{"type":%q,"reason":"injected"}}`, status, errorType)
}
