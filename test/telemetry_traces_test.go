package test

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
	"feeder/workflows"
)

func TestTracesOfRunsAndOfARecommendationArriveWhole(t *testing.T) {
	s := newShop(t, "users", "movies", "tags", "vectors", "popular", "editorial")
	s.decree(blockAuthorRule("s13"))
	otlp := newReceiver(t)
	worker := s.launch("feeder", otlp.env, "worker")
	worker.says("msg=working")
	runs, receipts := map[string]*running{}, map[string]receipt.Receipt{}
	for name := range s.pipelines {
		runs[name] = s.launch("feeder", otlp.env, "run", name, "--json")
	}
	for name, run := range runs {
		receipts[name] = run.receipt(0)
	}
	equal(t, "the stored receipt's trace", s.on("users").status().LastRun.Trace, receipts["users"].Trace)

	const settings = shopItems + "user: {features: users, tags: likes}\ncache: false\nscenes: {default: {recall: [tags, vectors, popular], rank: {linear: {item.rating: 1}}}}"
	listen := func(name, settings string, flags ...string) *running {
		return s.launch(name, otlp.env, append(flags, "-c", s.configWith(settings), "--listen", "0")...)
	}
	candidates, ranker := listen("feeder-serve", settings, "--role", "candidates"), listen("feeder-serve", settings, "--role", "ranker")
	blender := listen("feeder-serve", settings+peersAt(ranker.url(), candidates.url()), "--role", "blender")
	front := listen("feeder-pumpkin", settings, "--upstream", blender.url())
	for _, path := range []string{"/readyz", "/metrics", "/v1/fallback/lists"} {
		s.counterOf(blender.url(), nil).await(path)
	}
	shopper := s.counterOf(front.url(), nil)
	shopper.await("/readyz")
	shopper.normal(api.Request{User: "omnivore", Filters: filtersOf(t, `{"studio":{"not_in":["a-private-filter"]}}`)})
	stopAll(front, blender, candidates, ranker, worker)

	traces := otlp.wholeTraces("")
	for name, path := range map[string][]string{
		"users":     {"workflow features", "activity features.load", "redis pipeline"},
		"tags":      {"workflow tags", "activity tags.write", "elasticsearch bulk"},
		"vectors":   {"workflow vectors", "activity vectors.load", "milvus Insert"},
		"editorial": {"workflow rules", "activity rules.reconcile", "redis evalsha"},
	} {
		trace := traces[receipts[name].Trace]
		equal(t, "the starter", trace.at(t, "feeder run")[0].service, "feeder")
		equal(t, "who called the store", trace.at(t, append([]string{"feeder run"}, path...)...)[0].service, "feeder-worker")
		got := trace.at(t, "feeder run", path[0])[0].attributes
		equal(t, "the workflow's span", []string{got["feeder.site"], got["feeder.pipeline"], got["temporal.run_id"], got["feeder.outcome"]},
			[]string{s.site, name, receipts[name].Run, string(receipts[name].Outcome)})
	}

	roots := map[string]int{}
	for _, trace := range traces {
		roots[trace.root()]++
		if trace.root() != "pumpkin recommend" {
			continue
		}
		const blending = "pumpkin recommend > /v1/recommend"
		equal(t, "the answer's step", trace.at(t, blending)[0].attributes["feeder.step"], "normal")
		trace.at(t, blending, "user", "redis pipeline")
		trace.at(t, blending, "recall", "/v1/roles/recall", "elasticsearch search")
		trace.at(t, blending, "recall", "/v1/roles/recall", "milvus Search")
		equal(t, "the role", trace.at(t, blending, "rank", "/v1/roles/rank")[0].attributes["feeder.role"], "ranker")
	}
	// Each pull that the resident workflow starts is a run. No poll has left a trace.
	delete(roots, "workflow rules")
	equal(t, "the traces", roots, map[string]int{"feeder run": len(runs), "pumpkin recommend": 1})
	for _, private := range []string{"omnivore", "a-private-filter", "noir", "feeder:" + s.site, shopOperator} {
		equal(t, "the traces hold "+private, strings.Contains(otlp.raw.String(), private), false)
	}
	contains(t, strings.Join(otlp.metrics, "\n"),
		"feeder-worker feeder.pipeline.rows", "feeder-worker feeder.worker.runs", "feeder-serve feeder.serve.answers", "feeder-pumpkin feeder.pumpkin.answers")
}

type logLine struct {
	Level, Msg, Site, Pipeline, Step, Outcome, Error string
	Run                                              string `json:"run_id"`
	Trace                                            string `json:"trace_id"`
}

func TestARunKeepsItsTraceAndItsLogAcrossWorkers(t *testing.T) {
	p := newProject(t, fromFile)
	p.write("users.csv", users(20, "a"))
	otlp := newReceiver(t)
	env := append([]string{"FEEDER_LOG_FORMAT=json"}, otlp.env...)
	server := p.launch("feeder-serve", env, "--listen", "0")
	door := newTurnstile(t, server.url())
	door.inject(func(*http.Request) bool { return false })
	p.configure(fromFile + "confirm: {url: '" + door.url + "'}\nbudget: {confirm: {total: 10m, max_backoff: 1s}}")

	const trace, scheduler = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
	first := p.launch("feeder", env, "worker")
	first.says(`"working"`)
	run := p.launch("feeder", append([]string{"TRACEPARENT=00-" + trace + "-" + scheduler + "-01"}, env...), "run", "users", "--json")
	first.says(`"attempt failed"`)
	stopAll(first)
	door.inject(func(*http.Request) bool { return true })
	second := p.launch("feeder", env, "worker")
	r := run.receipt(0)
	equal(t, "the receipt's trace", r.Trace, trace)

	t.Log("a run that is started in Temporal has a trace of its own")
	temporal := p.temporal()
	// A query replays the finished run, which must not end it again.
	_, err := temporal.QueryWorkflow(t.Context(), r.Workflow, r.Run, "__temporal_workflow_metadata")
	must(t, err)
	started, err := temporal.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{TaskQueue: workflows.TaskQueue(p.site)}, workflows.FeaturesType, map[string]string{"pipeline": "users"})
	must(t, err)
	again, err := starters.Receipt(t.Context(), started)
	must(t, err)
	own := p.status().LastRun.Trace
	stopAll(second, server)

	traces := otlp.wholeTraces(scheduler)
	equal(t, "traces", len(traces), 2)
	traces[own].at(t, "workflow features", "activity finish")
	const confirm = "feeder run > workflow features > activity features.confirm"
	attempts := traces[trace].at(t, confirm)
	equal(t, "the first and the last attempt's errors", []string{attempts[0].attributes["error.type"], attempts[len(attempts)-1].attributes["error.type"]}, []string{"Transient", ""})
	equal(t, "who confirmed", traces[trace].at(t, confirm, "/v1/features")[0].service, "feeder-serve")
	equal(t, "the traces hold an error's text", strings.Contains(otlp.raw.String(), "Bad Gateway"), false)

	log := lines[logLine](t, first.stderr.String()+second.stderr.String())
	for i, line := range log {
		if line.Msg == "attempt failed" {
			log[i].Error = ""
		}
	}
	contains(t, first.stderr.String(), "502 Bad Gateway")
	ofRun := func(level, message, step, outcome string) logLine {
		return logLine{level, message, p.site, "users", step, outcome, "", r.Run, trace}
	}
	log = slices.DeleteFunc(log, func(line logLine) bool { return line.Run == "" })
	equal(t, "what the workers logged of runs", slices.Compact(log), []logLine{
		ofRun("INFO", "run started", "", ""), ofRun("WARN", "attempt failed", "features.confirm", ""), ofRun("INFO", "run ended", "", "published"),
		{"INFO", "run started", p.site, "users", "", "", "", again.Run, own}, {"INFO", "run ended", p.site, "users", "", "unchanged", "", again.Run, own},
	})
	equal(t, "ends of runs", strings.Count(second.stderr.String(), `"run ended"`), 2)
	equal(t, "the server's log", lines[logLine](t, server.stderr.String())[0], logLine{Level: "INFO", Msg: "serving", Site: p.site})
}

func TestTelemetryNeverFailsARun(t *testing.T) {
	p := newProject(t, fromFile)
	// It takes connections and never reads them.
	deaf, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	must(t, err)
	defer deaf.Close()
	// An export would outlast the test, if anything waited for it.
	const patient = "OTEL_EXPORTER_OTLP_TRACES_TIMEOUT=3600000"
	for i, c := range []struct{ endpoint, warning string }{
		{"http://" + deaf.Addr().String(), "the last telemetry was not sent"},
		{deaf.Addr().String(), "OTEL_EXPORTER_OTLP_ENDPOINT must be a URL"},
	} {
		p.write("users.csv", users(20, fmt.Sprint("edition-", i)))
		run := p.launch("feeder", []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + c.endpoint, patient, "OTEL_BSP_SCHEDULE_DELAY=1", "OTEL_BSP_EXPORT_TIMEOUT=3600000"},
			"run", "users", "--worker", "--json")
		equal(t, "outcome", run.receipt(0).Outcome, receipt.Published)
		contains(t, run.stderr.String(), c.warning)
	}
	contains(t, p.launch("feeder", []string{"FEEDER_LOG_FORMAT=xml"}, "worker").wait(2).stderr.String(), "use text or json")
}
