package operations

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"go.temporal.io/sdk/client"

	"feeder/internal/localstack/testwait"
	"feeder/serving/api"
	"feeder/test/e2e"
	"feeder/workflows"
)

// Each program is made to show every series that a query selects, down to the values of its labels.
func TestShippedQueriesFitWhatTheProgramsExport(t *testing.T) {
	s := e2e.NewShop(t, "users", "movies", "popular", "editorial")
	s.Decree(e2e.BlockAuthorRule("s13"))
	s.Pipelines["daily"] = "kind: features, source: {file: lake/dt=*}, key: id, freshness: 1h"
	s.Pipelines["broken"] = "kind: features, source: {file: absent.csv}, key: id"
	s.TakeChanges()
	s.Land("2020-01-01", e2e.Users(100, "a"))
	const settings = "item: {features: movies, author: studio, category: language, published: released, fresh: 876000h}\n" +
		"user: {features: users}\npumpkin: {fixed: [1]}\nlimits: {store_rate: 1000000/s}\nscenes: {default: {recall: {popular: 400}}}"
	config := s.ConfigWith(settings)
	server := s.Launch("feeder-serve", nil, "-c", config, "--listen", "0")
	s.Write("feeder.yaml", s.Config("monitor: {every: 1s, serving: '"+server.URL()+"'}"))
	worker := s.Launch("feeder", nil, "worker", "--listen", "0")
	worker.Says("msg=working")
	s.HasWorker = true
	s.CounterOf(worker.URL(), nil).Await("/healthz")

	s.Run("users", "movies", "popular", "editorial", "daily")
	s.Land("2020-01-02", e2e.Users(3, "b"))
	s.On("daily").Do(3, "run")
	s.On("broken").Do(1, "run")
	stranger, err := s.Temporal().ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{TaskQueue: workflows.TaskQueue(s.Site)},
		workflows.FeaturesType, map[string]string{"pipeline": "any-name-at-all"})
	e2e.Must(t, err)
	e2e.Contains(t, fmt.Sprint(stranger.Get(t.Context(), nil)), "any-name-at-all")

	door := e2e.NewTurnstile(t, server.URL())
	front := s.PumpkinBefore(door.URL, settings)
	prom := startPrometheus(t, map[string]string{"worker": worker.URL(), "serve": server.URL(), "pumpkin": front.URL})
	operator := s.CounterOf(server.URL(), nil)
	testwait.Until(t, "answers are normal", func() bool { return front.Ask(api.Request{User: "fan"}).Step == api.Normal })
	for range 20 {
		front.Ask(api.Request{User: "fan", Count: 100})
	}
	operator.Force(api.Unranked)
	front.AskOn(api.Unranked, api.Request{})
	s.Write(config, "not: a config")
	if status, answer := operator.Send(http.MethodPost, "/v1/admin/reload", ""); status < http.StatusBadRequest {
		t.Fatalf("the reload was answered with %d: %s", status, answer)
	}
	prom.await("feeder_pumpkin_lists_age_seconds")
	door.Inject(func(*http.Request) bool { return false })
	front.AskOn(api.Pumpkin, api.Request{})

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
	page := readText(t, "../../../docs/reference/metrics.md")
	for _, name := range prom.ask("label/__name__/values", "match[]", `{__name__=~"feeder_(worker|site)_.*"}`).Array() {
		e2e.Contains(t, page, "| `"+strings.NewReplacer("_bucket", "", "_count", "", "_sum", "").Replace(name.Str)+"` |")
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
		e2e.Equal(t, wrong.text+" is found out", len(prom.complaints(wrong)), 1)
	}
}

func TestPrometheusAlertsOnStalenessWithNoWorker(t *testing.T) {
	p := e2e.NewProject(t, "source: {file: lake/dt=*}\nkey: id\nfreshness: 1h\n")
	p.Land("2020-01-01", e2e.Users(20, "a"))
	p.Launch("feeder", nil, "run", "users", "--worker").Wait(0)

	prom := startPrometheus(t, map[string]string{"monitor": p.Launch("feeder", nil, "monitor", "--listen", "0").URL()})
	prom.await(fmt.Sprintf(`ALERTS{alertname="FeederPipelineFailing",alertstate="firing",site=%q,pipeline="users",alert="stale"}`, p.Site))
	prom.await(`feeder_pipeline_freshness_seconds > feeder_pipeline_freshness_limit_seconds`)
}
