package realtime

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"feeder/internal/run/dlq"
	"feeder/test/e2e"
)

func watermark(p *e2e.Project) time.Time {
	p.T.Helper()
	return e2e.Report[struct{ Watermark time.Time }](p, "get", p.Name, "1")[0].Watermark
}

// setAside checks that there is a dead letter for each text, with that text in its place or reason, and no other.
func setAside(p *e2e.Project, texts ...string) {
	p.T.Helper()
	var listed strings.Builder
	letters := e2e.Report[dlq.DeadLetter](p, "dlq", "list", p.Name)
	for _, letter := range letters {
		fmt.Fprintf(&listed, "%s: %s\n", letter.Place, letter.Reason)
	}
	e2e.Contains(p.T, listed.String(), texts...)
	e2e.Equal(p.T, "the number of these dead letters:\n"+listed.String(), len(letters), len(texts))
}

// served asks feeder-serve for user 1.
func served(p *e2e.Project, url string) (gjson.Result, error) {
	request, err := http.NewRequestWithContext(p.T.Context(), http.MethodPost, url+"/v1/features", strings.NewReader(`{"keys":["1"]}`))
	if err != nil {
		return gjson.Result{}, err
	}
	request.Header.Set("Content-Type", "application/json")
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return gjson.Result{}, err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if err == nil && reply.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", reply.Status, body)
	}
	return gjson.ParseBytes(body), err
}
