package console

import (
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"feeder/internal/config"
	"feeder/internal/ops/monitor"
)

// A manualReader fetches the manual from a console, and each file only once.
type manualReader struct {
	t      *testing.T
	server *httptest.Server
	files  map[string]string
}

func readManual(t *testing.T) manualReader {
	t.Helper()
	c := &Console{Site: &monitor.Site{Config: &config.Config{}}, Metrics: http.NotFoundHandler(), Log: slog.Default()}
	server := httptest.NewUnstartedServer(nil)
	server.Config.Handler = c.Handler(server.Listener.Addr())
	server.Start()
	t.Cleanup(server.Close)
	return manualReader{t, server, map[string]string{}}
}

// follow fails the test unless the link leads to a file, and to a heading if it names one.
func (m manualReader) follow(link *url.URL) (text string, first bool) {
	m.t.Helper()
	text, known := m.files[link.Path]
	if !known {
		text = m.get(link.Path)
		m.files[link.Path] = text
	}
	if link.Fragment != "" && !strings.Contains(text, ` id="`+link.Fragment+`"`) {
		m.t.Errorf("%s leads to no heading", link)
	}
	return text, !known
}

func (m manualReader) get(path string) string {
	m.t.Helper()
	request, err := http.NewRequestWithContext(m.t.Context(), http.MethodGet, m.server.URL+path, nil)
	if err != nil {
		m.t.Fatal(err)
	}
	response, err := m.server.Client().Do(request)
	if err != nil {
		m.t.Fatal(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		m.t.Errorf("%s: status %d, error %v", path, response.StatusCode, err)
	}
	return string(text)
}

func TestEveryLinkOfTheManualWorksInTheConsole(t *testing.T) {
	m := readManual(t)
	// The frame's own links start with a slash, and those to other hosts have a colon.
	relative := regexp.MustCompile(`(?:href|src)="([^"/:?][^":]*)"`)
	for queue := []*url.URL{{Path: "/docs/README.md"}}; len(queue) > 0; queue = queue[1:] {
		text, first := m.follow(queue[0])
		if !first {
			continue
		}
		for _, match := range relative.FindAllStringSubmatch(text, -1) {
			link, err := queue[0].Parse(match[1])
			if err != nil {
				t.Fatal(err)
			}
			queue = append(queue, link)
		}
	}
	if _, reached := m.files["/docs/reference/share-controller.svg"]; !reached {
		t.Error("the links did not lead to the picture in the reference")
	}
}

// Alerts that were sent, and users' copies of the Prometheus rules, hold these links.
func TestReleasedLinksStillWork(t *testing.T) {
	m := readManual(t)
	for page, anchors := range map[string]string{
		"degrading.md": "the-ladder",
		"runbook.md": `failed stuck held stale no_progress overlapping silent dead_letters_growing consumer_lag late_takedown probe_failed
			unreadable damaged reconcile stream gap breaker late`,
		"runbook-serving.md": `feederstateunreadable feederexporterabsent feedersiteunwatched feederserveerrors feederserveslow feederservedegraded
			feederserveoverloaded feederservedependencydown feederserverulesstale feederservereloadrefused feederservefeaturedrift
			feederpumpkinanswering feederpumpkincheckfailing feederpumpkinrulesstale feederpumpkinlistsstale`,
	} {
		for anchor := range strings.FieldsSeq(anchors) {
			m.follow(&url.URL{Path: "/docs/" + page, Fragment: anchor})
		}
	}
}
