package test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"go.temporal.io/sdk/client"

	"feeder/internal/localstack/testwait"
	"feeder/serving/api"
	"feeder/workflows"
)

// Each program is made to show every series that a query selects, down to the values of its labels.
func TestShippedQueriesFitWhatTheProgramsExport(t *testing.T) {
	s := newShop(t, "users", "movies", "popular", "editorial")
	s.decree(blockAuthorRule("s13"))
	s.pipelines["daily"] = "kind: features, source: {file: lake/dt=*}, key: id, freshness: 1h"
	s.pipelines["broken"] = "kind: features, source: {file: absent.csv}, key: id"
	s.takeChanges()
	s.land("2020-01-01", users(100, "a"))
	const settings = "item: {features: movies, author: studio, category: language, published: released, fresh: 876000h}\n" +
		"user: {features: users}\npumpkin: {fixed: [1]}\nlimits: {store_rate: 1000000/s}\nscenes: {default: {recall: {popular: 400}}}"
	config := s.configWith(settings)
	server := s.launch("feeder-serve", nil, "-c", config, "--listen", "0")
	s.write("feeder.yaml", s.config("monitor: {every: 1s, serving: '"+server.url()+"'}"))
	worker := s.launch("feeder", nil, "worker", "--listen", "0")
	worker.says("msg=working")
	s.hasWorker = true
	s.counterOf(worker.url(), nil).await("/healthz")

	s.run("users", "movies", "popular", "editorial", "daily")
	s.land("2020-01-02", users(3, "b"))
	s.on("daily").do(3, "run")
	s.on("broken").do(1, "run")
	stranger, err := s.temporal().ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{TaskQueue: workflows.TaskQueue(s.site)},
		workflows.FeaturesType, map[string]string{"pipeline": "any-name-at-all"})
	must(t, err)
	contains(t, fmt.Sprint(stranger.Get(t.Context(), nil)), "any-name-at-all")

	door := newTurnstile(t, server.url())
	front := s.pumpkinBefore(door.url, settings)
	prom := startPrometheus(t, map[string]string{"worker": worker.url(), "serve": server.url(), "pumpkin": front.url})
	operator := s.counterOf(server.url(), nil)
	testwait.Until(t, "answers are normal", func() bool { return front.ask(api.Request{User: "fan"}).Step == api.Normal })
	for range 20 {
		front.ask(api.Request{User: "fan", Count: 100})
	}
	operator.force(api.Unranked)
	front.askOn(api.Unranked, api.Request{})
	s.write(config, "not: a config")
	if status, answer := operator.send(http.MethodPost, "/v1/admin/reload", ""); status < http.StatusBadRequest {
		t.Fatalf("the reload was answered with %d: %s", status, answer)
	}
	prom.await("feeder_pumpkin_lists_age_seconds")
	door.inject(func(*http.Request) bool { return false })
	front.askOn(api.Pumpkin, api.Request{})

	for _, query := range []string{
		`feeder_pipeline_rows{pipeline="daily"} == 100`,
		fmt.Sprintf(`abs(feeder_pipeline_freshness_seconds{pipeline="daily"} - (time() - %d)) < 60`, time.Date(2020, 1, 2, 0, 0, 0, 0, time.UTC).Unix()),
		`feeder_pipeline_freshness_limit_seconds{pipeline="daily"} == 3600`,
		`count(feeder_pipeline_alert{pipeline="daily",alert=~"stale|held"}) == 2`,
		`feeder_worker_runs_total{pipeline="daily",action="run",outcome="published"} == 1`,
		`feeder_worker_runs_total{pipeline="daily",action="run",outcome="held"} == 1`,
		`feeder_worker_runs_total{pipeline="daily",action="run",outcome="failed"} == 0`,
		`feeder_worker_runs_total{pipeline="(other)",outcome="failed"} == 1`,
		`feeder_worker_rows_total{pipeline="daily",fate="written"} == 103`,
		`feeder_worker_step_failures_total{pipeline="broken",step="features.fetch",kind="NotReady"} == 1`,
		`feeder_worker_step_duration_seconds_count{pipeline="daily",step="features.validate"} == 2`,
		`feeder_worker_step_queue_seconds_sum{step="features.load"} > 0`,
		`absent({pipeline="any-name-at-all"})`,
		`feeder_pipeline_probe_ok`,
		`feeder_pumpkin_answers_total{outcome="down"}`,
		`feeder_serve_reloads_total`,
	} {
		prom.await(query)
	}
	page := readText(t, "../docs/telemetry.md")
	for _, name := range prom.ask("label/__name__/values", "match[]", `{__name__=~"feeder_(worker|site)_.*"}`).Array() {
		contains(t, page, "| `"+strings.NewReplacer("_bucket", "", "_count", "", "_sum", "").Replace(name.Str)+"` |")
	}

	for _, q := range shippedQueries(t) {
		for _, complaint := range prom.complaints(q) {
			t.Error(complaint)
		}
	}
	for _, wrong := range []shippedQuery{
		{text: `rate(feeder_serve_answer_total[5m])`},
		{text: `1 + feeder_serve_answers_total{step="usual"}`},
		{text: `feeder_serve_answers_total{rung!="normal"}`},
		{text: `sum by (rung) (feeder_serve_answers_total)`},
		{text: `sum by (scene) (feeder_serve_answers_total)`, needs: []string{"step"}},
		{text: `histogram_quantile(0.5, sum(feeder_pumpkin_latency_seconds_bucket))`},
	} {
		equal(t, wrong.text+" is found out", len(prom.complaints(wrong)), 1)
	}
}

func TestPrometheusAlertsOnStalenessWithNoWorker(t *testing.T) {
	p := newProject(t, "source: {file: lake/dt=*}\nkey: id\nfreshness: 1h\n")
	p.land("2020-01-01", users(20, "a"))
	p.launch("feeder", nil, "run", "users", "--worker").wait(0)

	prom := startPrometheus(t, map[string]string{"monitor": p.launch("feeder", nil, "monitor", "--listen", "0").url()})
	prom.await(fmt.Sprintf(`ALERTS{alertname="FeederPipelineFailing",alertstate="firing",site=%q,pipeline="users",alert="stale"}`, p.site))
	prom.await(`feeder_pipeline_freshness_seconds > feeder_pipeline_freshness_limit_seconds`)
}
