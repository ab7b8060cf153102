package operations

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"feeder/internal/localstack"
	"feeder/internal/localstack/testwait"
	"feeder/internal/run/receipt"
	"feeder/serving/api"
	"feeder/test/e2e"
)

// markup would become an element if a page took it for HTML, in text or in an attribute. It can also be a file's name.
const markup = `"><img class=injected src=x onerror=alert(1)>`

// console starts feeder console on a free port, and returns its URL.
func console(p *e2e.Project, flags ...string) string {
	p.T.Helper()
	c := p.Start(append([]string{"console", "--listen", "0"}, flags...)...)
	testwait.Until(p.T, "the console listens", func() bool {
		select {
		case <-c.Done:
			p.T.Fatalf("the console ended: %s", &c.Stderr)
		default:
		}
		return strings.HasSuffix(c.Stdout.String(), "\n")
	})
	return strings.TrimSpace(c.Stdout.String())
}

// A watchedShop is a shop with a feeder-serve, and a console whose stores can be cut off.
type watchedShop struct {
	*e2e.Shop
	browser         *browser
	serving         *e2e.Counter
	redis, temporal *e2e.Cable
	ui              string
}

// One browser and one site serve all parts, which build on each other.
func TestConsoleInABrowser(t *testing.T) {
	chromium(t)
	s := &watchedShop{Shop: e2e.NewShop(t, "users", "movies", "popular")}
	hung := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		select {
		case <-r.Context().Done():
		case <-t.Context().Done():
		}
	}))
	t.Cleanup(hung.Close)
	s.Pipelines["ages"] = "kind: features, source: {file: ages.jsonl}, key: id, columns: {id: string, age: int64, at: timestamp}, covers: {column: at}, freshness: 4h"
	s.Pipelines["lost"] = "kind: features, source: {file: '" + markup + ".csv'}, key: id"
	s.Pipelines["hung"] = "kind: features, source: {http: '" + hung.URL + "'}, key: id"
	s.Write("feeder.yaml", s.Config(""))
	s.Restock(func(n int, w *e2e.Ware) {
		if n == 1 {
			w.ID = markup
		}
		if n%2 == 1 {
			w.Language = markup
		}
	})
	settings := "user: {features: users}\nitem: {features: movies, category: language}\nscenes: {default: {recall: {popular: 50}, shares: {fi: 10%}}}"
	s.serving = s.ServeWith(settings)
	s.ui = e2e.Lines[localstack.Status](t, s.Alone("up", "--status", "temporal", "--json"))[0].UI
	s.redis, s.temporal = s.CableTo(localstack.Redis), s.CableTo(localstack.Temporal)
	config := s.ConfigWith(settings)
	text, err := os.ReadFile(filepath.Join(s.Dir, config))
	e2e.Must(t, err)
	s.Write(config, fmt.Sprintf("%s\nmonitor: {temporal_ui: %q, serving: %q}\n", text, s.ui, s.serving.URL))
	s.browser = newBrowser(t, console(s.Project, "-c", filepath.Join(s.Dir, config)))

	s.beforeAnyRun()
	s.runsAndAlerts()
	s.traffic()
	s.explaining()
	s.onAPhone()
	s.outages()
}

func (s *watchedShop) beforeAnyRun() {
	b := s.browser
	b.open("/")
	b.shows("#pipelines", "popular lists unpublished nothing is published", "feeder run popular")
	b.shows("#serving", "No recommendation has been asked for yet")
	b.snap("empty-overview")
	b.open("/pipelines/popular")
	b.shows("main", "No run has ended yet", "Nothing is published", "No row is set aside")
	b.snap("empty-pipeline")
	b.open("/pipelines/" + url.PathEscape(markup))
	b.shows("main", "Not found", markup)
	e2e.Equal(s.T, "keys after looking", s.Keys(""), []string{})
}

// ages has n rows of three hours ago, and one more that is a dead letter.
func ages(n int) string {
	var text strings.Builder
	at := time.Now().Add(-3 * time.Hour).UTC().Format(time.RFC3339)
	for id := range n {
		fmt.Fprintf(&text, `{"id":"%d","age":30,"at":%q}`+"\n", id, at)
	}
	return text.String() + fmt.Sprintf(`{"id":%q,"age":%[1]q,"at":%q}`+"\n", markup, at)
}

func (s *watchedShop) runsAndAlerts() {
	t, b := s.T, s.browser
	s.Write("ages.jsonl", ages(3999))
	s.Run("users", "movies", "popular")
	live := s.On("ages").Do(0, "run")
	s.Write("ages.jsonl", ages(1999))
	held := s.On("ages").Do(3, "run")
	s.On("lost").Do(1, "run")
	stuck := s.On("hung").Begin("run")
	testwait.Until(t, "the console shows the step that hangs", func() bool {
		b.open("/")
		return strings.Contains(b.text("#running"), "hung fetch")
	})
	b.shows("h1", "alerts are firing")
	b.shows("#alerts", "failed lost", markup+".csv", "held ages")
	b.shows("#pipelines .fresh", "3h", "of 4h")
	e2e.Equal(t, "freshness drawn against its limit", b.all(".fresh rect", "width.baseVal.valueAsString[0]"), []string{"7"})
	b.snap("overview")
	stuck.Interrupt()
	<-stuck.Done

	b.click(`#alerts a[href$="#held"]`)
	e2e.Equal(t, "the runbook's entry", b.text(":target"), "held")
	b.snap("runbook")

	b.open("/pipelines/ages")
	b.shows("#versions", held.Version+" held 1,999", live.Version+" live 3,999", "feeder approve ages "+held.Version)
	b.shows("#letters", "ages.jsonl", "2000")
	b.shows("#letters td:nth-child(2)", markup)
	b.shows("#checks tr:nth-child(2)", "failed row_count.max_drop")
	e2e.Equal(t, "rows written, as parts of the chart", b.all(`[aria-label="Rows by run"] rect.busy:not([rx])`, "getAttribute('height')"), []string{"99.98%", "49.98%"})
	e2e.Equal(t, "runs in the chart of durations", len(b.all(`[aria-label="Duration by run"] a`, "tagName")), 2)
	b.snap("pipeline")

	b.click(`[aria-label="Rows by run"] a`)
	b.shows("#run", string(receipt.Published), "4,000 read, 3,999 written, 1 dead-lettered")
	b.shows("#steps", "fetch", "load", "validate", "publish", "confirm")
	e2e.Equal(t, "the link to the run", b.all("#run .head a", "href"), []string{s.ui + "/namespaces/default/workflows/" + url.PathEscape(live.Workflow) + "/" + live.Run + "/history"})

	b.open("/pipelines/lost")
	b.shows("#run .notice", "In step fetch", markup+".csv")
	b.snap("failed")
}

func (s *watchedShop) traffic() {
	b := s.browser
	testwait.Until(s.T, "serving has the new versions", func() bool {
		page := s.serving.Ask(api.Request{User: "fan", Count: 10})
		return page.Step == api.Normal && len(page.Items) == 10
	})
	b.open("/serving")
	b.shows("#funnel", "recall", "filter", "rank", "page")
	b.shows("#categories", markup, "fi", "aim 10%")
	b.shows("#sources", "popular")
	b.snap("serving")

	s.serving.Force(api.Light)
	b.open("/")
	b.shows("#serving .head", "forced to light")
	b.shows("h1", "serving is degraded")
	s.serving.Force(api.Normal)
}

func (s *watchedShop) explaining() {
	b := s.browser
	b.open("/explain")
	b.fill("user", markup)
	b.fill("count", "3")
	b.fill("why_not", "</textarea>"+markup+"\n399")
	b.click("form button")
	b.shows("#answer", "normal", "The user has no features", "recall 50", "page 3")
	b.shows("#why-not", "</textarea>"+markup, "399 not recalled")
	b.shows("#items", markup+" popular")
	e2e.Equal(s.T, "items", len(b.all("#items td.data", "tagName")), 3)
	e2e.Equal(s.T, "the form's user", b.all("[name=user]", "value"), []string{markup})
	e2e.Equal(s.T, "the page has the token", strings.Contains(b.all("html", "outerHTML")[0], "s-token"), false)
	b.snap("explain")

	b.fill("filters", `{`+literal(markup)+`: {"gte": 1}}`)
	b.click("form button")
	b.shows("#refusal", "400", "<img class=injected")
	b.fill("filters", "year > 1990")
	b.click("form button")
	b.shows("#refusal", "filters: must be a JSON object")
}

// Opening a page checks that it fits the window.
func (s *watchedShop) onAPhone() {
	b := s.browser
	b.resize(390)
	b.call("Emulation.setEmulatedMedia", `{"features":[{"name":"prefers-color-scheme","value":"dark"}]}`)
	for _, path := range []string{"/pipelines/ages", "/explain?user=fan", "/"} {
		b.open(path)
	}
	b.snap("phone")
	b.resize(1280)
}

func (s *watchedShop) outages() {
	b := s.browser
	s.temporal.SetCut(true)
	b.open("/")
	b.shows("#alerts", "unreadable", "Temporal", "held ages")
	b.shows("#pipelines", "of 4h", "popular lists unknown")
	b.snap("no-temporal")
	s.temporal.SetCut(false)
	testwait.Until(s.T, "Temporal is read again", func() bool {
		b.open("/")
		return !strings.Contains(b.text("#alerts"), "unreadable")
	})

	s.redis.SetCut(true)
	s.serving.Stop()
	b.open("/")
	b.shows("h1", "6 pipelines could not be read", "serving does not answer")
	e2e.Equal(s.T, "pipelines that are called fine", b.all("#pipelines .pill.good", "innerText"), nil)
	b.snap("no-redis")
	b.open("/pipelines/ages")
	for _, part := range []string{"#runs", "#versions", "#letters"} {
		b.shows(part, "This could not be read")
	}
	b.snap("no-redis-pipeline")
	b.open("/explain?user=fan")
	b.shows("#refusal", "There is no explanation")
}

func TestConsoleIsLocalAndReadOnly(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile)
	e2e.Contains(t, p.Feeder(2, "console", "--listen", "0", "--serving", "127.0.0.1"), "--serving takes a URL")
	e2e.Contains(t, p.Feeder(0, "console", "--help"), `(default "127.0.0.1:8088")`)
	c := &e2e.Counter{T: t, URL: console(p), Header: http.Header{}}
	e2e.Contains(t, c.URL, "http://127.0.0.1:")
	e2e.Contains(t, c.Expect(http.StatusOK, http.MethodGet, "/", ""), "Nothing is published yet", "No feeder-serve is named")
	e2e.Contains(t, c.Expect(http.StatusOK, http.MethodGet, "/metrics", ""), `pipeline="users"`)
	e2e.Contains(t, c.Expect(http.StatusOK, http.MethodGet, "/docs/console.png", ""), "PNG")
	for _, method := range []string{http.MethodPost, http.MethodPut, http.MethodDelete} {
		c.Expect(http.StatusMethodNotAllowed, method, "/pipelines/users", "")
	}

	for host, want := range map[string]int{"localhost:8088": http.StatusOK, "rebound.example": http.StatusMisdirectedRequest} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, c.URL, nil)
		e2e.Must(t, err)
		request.Host, request.Close = host, true // only the header: the connection goes to the console
		reply, err := http.DefaultClient.Do(request)
		e2e.Must(t, err)
		e2e.Must(t, reply.Body.Close())
		e2e.Equal(t, "the answer to "+host, reply.StatusCode, want)
		e2e.Equal(t, "refreshing for "+host, reply.Header.Get("Refresh") != "", want == http.StatusOK)
	}
}
