package operations

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	"go.temporal.io/sdk/client"

	"feeder/internal/run/receipt"
	"feeder/serving/api"
	"feeder/starters"
	"feeder/test/e2e"
	"feeder/workflows"
)

func TestTracesOfRunsAndOfARecommendationArriveWhole(t *testing.T) {
	s := e2e.NewShop(t, "users", "movies", "tags", "vectors", "popular", "editorial")
	s.Decree(e2e.BlockAuthorRule("s13"))
	otlp := newReceiver(t)
	worker := s.Launch("feeder", otlp.env, "worker")
	worker.Says("msg=working")
	runs, receipts := map[string]*e2e.Running{}, map[string]receipt.Receipt{}
	for name := range s.Pipelines {
		runs[name] = s.Launch("feeder", otlp.env, "run", name, "--json")
	}
	for name, run := range runs {
		receipts[name] = run.Receipt(0)
	}
	e2e.Equal(t, "the stored receipt's trace", s.On("users").Status().LastRun.Trace, receipts["users"].Trace)

	const settings = e2e.ShopItems + "user: {features: users, tags: likes}\ncache: false\nscenes: {default: {recall: [tags, vectors, popular], rank: {linear: {item.rating: 1}}}}"
	listen := func(name, settings string, flags ...string) *e2e.Running {
		return s.Launch(name, otlp.env, append(flags, "-c", s.ConfigWith(settings), "--listen", "0")...)
	}
	candidates, ranker := listen("feeder-serve", settings, "--role", "candidates"), listen("feeder-serve", settings, "--role", "ranker")
	blender := listen("feeder-serve", settings+e2e.PeersAt(ranker.URL(), candidates.URL()), "--role", "blender")
	front := listen("feeder-pumpkin", settings, "--upstream", blender.URL())
	for _, path := range []string{"/readyz", "/metrics", "/v1/fallback/lists"} {
		s.CounterOf(blender.URL(), nil).Await(path)
	}
	shopper := s.CounterOf(front.URL(), nil)
	shopper.Await("/readyz")
	shopper.Normal(api.Request{User: "omnivore", Filters: e2e.FiltersOf(t, `{"studio":{"not_in":["a-private-filter"]}}`)})
	stopAll(front, blender, candidates, ranker, worker)

	traces := otlp.wholeTraces("")
	for name, path := range map[string][]string{
		"users":     {"workflow features", "activity features.load", "redis pipeline"},
		"tags":      {"workflow tags", "activity tags.write", "elasticsearch bulk"},
		"vectors":   {"workflow vectors", "activity vectors.load", "milvus Insert"},
		"editorial": {"workflow rules", "activity rules.reconcile", "redis evalsha"},
	} {
		trace := traces[receipts[name].Trace]
		e2e.Equal(t, "the starter", trace.at(t, "feeder run")[0].service, "feeder")
		e2e.Equal(t, "who called the store", trace.at(t, append([]string{"feeder run"}, path...)...)[0].service, "feeder-worker")
		got := trace.at(t, "feeder run", path[0])[0].attributes
		e2e.Equal(t, "the workflow's span", []string{got["feeder.site"], got["feeder.pipeline"], got["temporal.run_id"], got["feeder.outcome"]},
			[]string{s.Site, name, receipts[name].Run, string(receipts[name].Outcome)})
	}

	roots := map[string]int{}
	for _, trace := range traces {
		roots[trace.root()]++
		if trace.root() != "pumpkin recommend" {
			continue
		}
		const blending = "pumpkin recommend > /v1/recommend"
		e2e.Equal(t, "the answer's step", trace.at(t, blending)[0].attributes["feeder.step"], "normal")
		trace.at(t, blending, "user", "redis pipeline")
		trace.at(t, blending, "recall", "/v1/roles/recall", "elasticsearch search")
		trace.at(t, blending, "recall", "/v1/roles/recall", "milvus Search")
		e2e.Equal(t, "the role", trace.at(t, blending, "rank", "/v1/roles/rank")[0].attributes["feeder.role"], "ranker")
	}
	// Each pull that the resident workflow starts is a run. No poll has left a trace.
	delete(roots, "workflow rules")
	e2e.Equal(t, "the traces", roots, map[string]int{"feeder run": len(runs), "pumpkin recommend": 1})
	for _, private := range []string{"omnivore", "a-private-filter", "noir", "feeder:" + s.Site, e2e.ShopOperator} {
		e2e.Equal(t, "the traces hold "+private, strings.Contains(otlp.raw.String(), private), false)
	}
	e2e.Contains(t, strings.Join(otlp.metrics, "\n"),
		"feeder-worker feeder.pipeline.rows", "feeder-worker feeder.worker.runs", "feeder-serve feeder.serve.answers", "feeder-pumpkin feeder.pumpkin.answers")
}

type logLine struct {
	Level, Msg, Site, Pipeline, Step, Outcome, Error string
	Run                                              string `json:"run_id"`
	Trace                                            string `json:"trace_id"`
}

func TestARunKeepsItsTraceAndItsLogAcrossWorkers(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile)
	p.Write("users.csv", e2e.Users(20, "a"))
	otlp := newReceiver(t)
	env := append([]string{"FEEDER_LOG_FORMAT=json"}, otlp.env...)
	server := p.Launch("feeder-serve", env, "--listen", "0")
	door := e2e.NewTurnstile(t, server.URL())
	door.Inject(func(*http.Request) bool { return false })
	p.Configure(e2e.FromFile + "confirm: {url: '" + door.URL + "'}\nbudget: {confirm: {total: 10m, max_backoff: 1s}}")

	const trace, scheduler = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
	first := p.Launch("feeder", env, "worker")
	first.Says(`"working"`)
	run := p.Launch("feeder", append([]string{"TRACEPARENT=00-" + trace + "-" + scheduler + "-01"}, env...), "run", "users", "--json")
	first.Says(`"attempt failed"`)
	stopAll(first)
	door.Inject(func(*http.Request) bool { return true })
	second := p.Launch("feeder", env, "worker")
	r := run.Receipt(0)
	e2e.Equal(t, "the receipt's trace", r.Trace, trace)

	t.Log("a run that is started in Temporal has a trace of its own")
	temporal := p.Temporal()
	// A query replays the finished run, which must not end it again.
	_, err := temporal.QueryWorkflow(t.Context(), r.Workflow, r.Run, "__temporal_workflow_metadata")
	e2e.Must(t, err)
	started, err := temporal.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{TaskQueue: workflows.TaskQueue(p.Site)}, workflows.FeaturesType, map[string]string{"pipeline": "users"})
	e2e.Must(t, err)
	again, err := starters.Receipt(t.Context(), started)
	e2e.Must(t, err)
	own := p.Status().LastRun.Trace
	stopAll(second, server)

	traces := otlp.wholeTraces(scheduler)
	e2e.Equal(t, "traces", len(traces), 2)
	traces[own].at(t, "workflow features", "activity finish")
	const confirm = "feeder run > workflow features > activity features.confirm"
	attempts := traces[trace].at(t, confirm)
	e2e.Equal(t, "the first and the last attempt's errors", []string{attempts[0].attributes["error.type"], attempts[len(attempts)-1].attributes["error.type"]}, []string{"Transient", ""})
	e2e.Equal(t, "who confirmed", traces[trace].at(t, confirm, "/v1/features")[0].service, "feeder-serve")
	e2e.Equal(t, "the traces hold an error's text", strings.Contains(otlp.raw.String(), "Bad Gateway"), false)

	log := e2e.Lines[logLine](t, first.Stderr.String()+second.Stderr.String())
	for i, line := range log {
		if line.Msg == "attempt failed" {
			log[i].Error = ""
		}
	}
	e2e.Contains(t, first.Stderr.String(), "502 Bad Gateway")
	ofRun := func(level, message, step, outcome string) logLine {
		return logLine{level, message, p.Site, "users", step, outcome, "", r.Run, trace}
	}
	log = slices.DeleteFunc(log, func(line logLine) bool { return line.Run == "" })
	e2e.Equal(t, "what the workers logged of runs", slices.Compact(log), []logLine{
		ofRun("INFO", "run started", "", ""), ofRun("WARN", "attempt failed", "features.confirm", ""), ofRun("INFO", "run ended", "", "published"),
		{"INFO", "run started", p.Site, "users", "", "", "", again.Run, own}, {"INFO", "run ended", p.Site, "users", "", "unchanged", "", again.Run, own},
	})
	e2e.Equal(t, "ends of runs", strings.Count(second.Stderr.String(), `"run ended"`), 2)
	e2e.Equal(t, "the server's log", e2e.Lines[logLine](t, server.Stderr.String())[0], logLine{Level: "INFO", Msg: "serving", Site: p.Site})
}

func TestTelemetryNeverFailsARun(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile)
	// It takes connections and never reads them.
	deaf, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	e2e.Must(t, err)
	defer deaf.Close()
	// An export would outlast the test, if anything waited for it.
	const patient = "OTEL_EXPORTER_OTLP_TRACES_TIMEOUT=3600000"
	for i, c := range []struct{ endpoint, warning string }{
		{"http://" + deaf.Addr().String(), "the last telemetry was not sent"},
		{deaf.Addr().String(), "OTEL_EXPORTER_OTLP_ENDPOINT must be a URL"},
	} {
		p.Write("users.csv", e2e.Users(20, fmt.Sprint("edition-", i)))
		run := p.Launch("feeder", []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + c.endpoint, patient, "OTEL_BSP_SCHEDULE_DELAY=1", "OTEL_BSP_EXPORT_TIMEOUT=3600000"},
			"run", "users", "--worker", "--json")
		e2e.Equal(t, "outcome", run.Receipt(0).Outcome, receipt.Published)
		e2e.Contains(t, run.Stderr.String(), c.warning)
	}
	e2e.Contains(t, p.Launch("feeder", []string{"FEEDER_LOG_FORMAT=xml"}, "worker").Wait(2).Stderr.String(), "use text or json")
}
