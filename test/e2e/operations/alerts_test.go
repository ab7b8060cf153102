package operations

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"go.temporal.io/sdk/client"

	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/localstack/testwait"
	"feeder/internal/ops/notify"
	"feeder/internal/run/receipt"
	"feeder/test/e2e"
)

func TestAnAlertIsSentOnceAcrossMonitorsRestartsAndAnOutageOfItsReceiver(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile)
	h := alertToHook(p, "")
	p.Publish(e2e.Users(100, "a"))
	p.Feeder(0, "status", "--check")
	first, second := monitor(p), monitor(p)

	h.down.Store(true)
	p.Write("users.csv", e2e.Users(5, "b"))
	held := p.Do(e2e.ExitHeld, "run")
	testwait.Until(t, "the delivery is tried again", func() bool { return h.refused.Load() > 1 })
	h.down.Store(false)
	n := h.hears("held", notify.Firing)
	e2e.Equal(t, "the notice", []string{n.Site, n.Pipeline, n.Severity, n.Runbook}, []string{p.Site, "users", "warning", "http://wiki.test/runbook#held"})
	e2e.Contains(t, n.Run, "http://ui.test/namespaces/default/workflows/", held.Run)
	e2e.Contains(t, p.Feeder(1, "status", "--check"), "firing: users held", n.Run, n.Runbook)

	stopAll(first, second)
	e2e.Equal(t, "the token", h.auth, "Bearer sesame")
	logs := first.Stderr.String() + second.Stderr.String()
	e2e.Contains(t, logs, "refused with status 503")
	e2e.Equal(t, "the log has the URL", strings.Contains(logs, "secret-path"), false)

	monitor(p).Says(`"an alert fires".*alert=held`)
	p.Do(0, "reject")
	h.heardOnce("held")
	e2e.Equal(t, "all notices", len(h.received()), 2)
	p.Feeder(0, "status", "--check")
}

func TestAlertmanagerAndSlackHearOfAFailure(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile)
	paged, slack := newHook(t), newHook(t)
	alertTo(p, fmt.Sprintf("pager: {alertmanager: '%s'}, chat: {slack: '%s'}", startAlertmanager(p, paged), slack.url), "")
	p.Publish(e2e.Users(5, "a"))
	p.Write("users.csv", "<!channel>,age\n1,2\n")
	failed := p.Do(2, "run")
	e2e.Contains(t, p.Feeder(0, "status"), "run: failed in step fetch (Config)")
	monitor(p)

	alert := paged.passedOn("failed", notify.Firing)
	e2e.Equal(t, "labels", alert.Get("labels").Raw, `{"alertname":"failed","pipeline":"users","severity":"critical","site":"`+p.Site+`"}`)
	e2e.Equal(t, "the runbook", alert.Get("annotations.runbook_url").Str, "http://wiki.test/runbook#failed")
	e2e.Contains(t, alert.Get("generatorURL").Str, failed.Run)

	p.Publish(e2e.Users(5, "b"))
	paged.passedOn("failed", notify.Resolved)
	testwait.Until(t, "Slack has both messages", func() bool { return len(slack.received()) == 2 })
	message := gjson.Parse(slack.received()[0])
	e2e.Contains(t, message.Get("blocks.0.text.text").Str, "FIRING "+p.Site+"/users: failed", failed.Run+"/history|Run>", "#failed|Runbook>")
	e2e.Contains(t, message.Get(`blocks.#(text.type="plain_text").text.text`).Str, "<!channel>")
	e2e.Equal(t, "markup quotes the data", strings.Contains(message.Get("text").Str+message.Get("blocks.0").Raw, "channel"), false)
	e2e.Contains(t, slack.received()[1], "RESOLVED")
}

func TestAHungSourceAlertsAndItsHistoryNamesTheStepPositionAndError(t *testing.T) {
	api := e2e.NewMovieAPI(t, 10, e2e.Films(1, 10, "drama", 1)...)
	p := e2e.NewTagsProject(t, api.Pipeline("")+"budget: {fetch: {stall: 3s, attempts: 5, backoff: 100ms}}")
	h := alertToHook(p, "no_progress_after: 3s,")
	api.Fail(func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("after") != "" {
			<-r.Context().Done()
			return
		}
		fmt.Fprintf(w, `{"data": [%s], "next": "1"}`, e2e.JSONLines(e2e.Film(1, "drama", 1)))
	})
	p.Worker()
	r := p.Do(1, "run")

	slow := h.hears("no_progress", notify.Resolved)
	e2e.Contains(t, slow.Message, "fetch")
	e2e.Contains(t, slow.Run, r.Run)
	h.heardOnce("no_progress")
	stuck := h.hears("stuck", notify.Firing)
	e2e.Contains(t, stuck.Message, "fetch", "page 1")
	e2e.Contains(t, stuck.Run, r.Run)
	e2e.Contains(t, p.History(r.Workflow, r.Run), `name:"tags.fetch"`)
	e2e.Contains(t, p.FailedStep(r), "page 1", "no progress")

	api.Mend()
	p.Syncs(10)
	h.heardOnce("stuck")
	h.heardOnce("probe_failed")
	e2e.Equal(t, "keys that the probe read", p.Status().Probe.Keys, 8)
}

func TestAScheduleFiresAndPublishes(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile+`schedule: "* * * * *"`)
	p.Write("users.csv", e2e.Users(20, "a"))
	e2e.Contains(t, p.Feeder(0, "status"), "not applied")
	p.Apply()
	p.Worker()
	testwait.Until(t, "the schedule has published", func() bool { return len(p.Keys("receipts")) > 0 })
	s := p.Status()
	e2e.Equal(t, "outcome", s.LastRun.Outcome, receipt.Published)
	e2e.Equal(t, "the schedule's last run", s.Schedules[0].Workflow, s.LastRun.Workflow)
	p.Serves(s.LastRun.Version, "a")
	e2e.Must(t, schedule(p, p.Temporal()).Delete(t.Context()))
}

func TestASkippedRunIsCountedAndAlertsAsDoesOneWithNoWorker(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile+`schedule: "0 2 3 3 *"`)
	h := alertToHook(p, "no_progress_after: 1s,")
	p.Write("users.csv", e2e.Users(20, "a"))
	c := p.Temporal()
	first := fire(p, c)
	monitor(p)
	e2e.Contains(t, h.hears("no_progress", notify.Firing).Message, "no worker has taken")

	e2e.Must(t, schedule(p, c).Trigger(t.Context(), client.ScheduleTriggerOptions{}))
	e2e.Contains(t, h.hears("overlapping", notify.Firing).Run, "users")
	e2e.Equal(t, "skipped runs", p.Status().SkippedRuns, 1)

	p.Worker()
	p.ReceiptOf(first)
	h.heardOnce("no_progress")
	h.heardOnce("overlapping")
}

func TestRepublishingOldDataDoesNotImproveFreshness(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromLake+"freshness: 30h")
	e2e.Contains(t, p.Feeder(1, "status", "--check"), "stale", "nothing is live")
	p.Land("2020-01-01", e2e.Users(20, "a"))
	covers, ready := time.Date(2020, 1, 2, 0, 0, 0, 0, time.UTC), time.Now().Add(-3*time.Hour)
	for _, name := range []string{"_SUCCESS", "part-0.csv"} {
		e2e.Must(t, os.Chtimes(filepath.Join(p.Dir, "lake/dt=2020-01-01", name), ready, ready))
	}
	p.Do(0, "run")
	before := p.Status()
	r := p.Do(0, "run", "--republish")
	after := p.Status()

	e2e.Equal(t, "a new version is live", after.Live.ID != before.Live.ID, true)
	e2e.Equal(t, "it is no fresher", *after.FreshnessSeconds >= *before.FreshnessSeconds, true)
	e2e.Equal(t, "sync duration", *after.Times.Sync, r.Times.End.Sub(r.Times.Began).Seconds())
	e2e.Equal(t, "publish delay", int(*after.Times.Publish/3600), 3)
	e2e.Equal(t, "end-to-end delay", *after.Times.EndToEnd, r.Times.Confirmed.Sub(covers).Seconds())
	e2e.Contains(t, p.Feeder(1, "status", "--check"), "firing: users stale", "sync duration", "publish delay", "end-to-end delay", "freshness")

	// With Temporal dead as well as the workers.
	config, err := os.ReadFile(filepath.Join(p.Dir, "feeder.yaml"))
	e2e.Must(t, err)
	p.Write("feeder.yaml", strings.Replace(string(config), stacktest.Address(t, localstack.Temporal), stacktest.Address(t, localstack.Redis), 1))
	e2e.Contains(t, p.Feeder(1, "status", "--check"), "firing: users stale, users unreadable")
}

func TestTheProbeNoticesAPipelineThatNeverRanAndAServiceThatIsDown(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile)
	p.Others = "serving: {token: sesame}\n"
	p.Configure(p.Pipeline)
	serve := p.Launch("feeder-serve", nil, "--listen", "127.0.0.1:0")
	h := alertToHook(p, "serving: '"+serve.URL()+"',")
	monitor(p)
	e2e.Contains(t, h.hears("probe_failed", notify.Firing).Message, "nothing has been published")
	p.Publish(e2e.Users(20, "a"))
	h.heardOnce("probe_failed")
	testwait.Until(t, "a probe passes", func() bool { return p.Status().Probe.OK })

	stopAll(serve)
	e2e.Contains(t, h.hears("probe_failed", notify.Firing).Message, serve.URL())
}

func TestDeadLettersAlertWhenTheyGrow(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile+"columns: {age: int64}\nvalidate: {invalid_rows: 50%}")
	h := alertToHook(p, "")
	spoilt := func(rows int) string {
		return e2e.Users(100, "a") + strings.Repeat("x,old,a\n", rows)
	}
	p.Publish(spoilt(15))
	monitor(p)
	testwait.Until(t, "the monitor has the count", func() bool {
		return p.Redis().HExists(t.Context(), "feeder:"+p.Site+":ledger:{users}:watch", "counts").Val()
	})
	e2e.Equal(t, "alerts at a steady count", p.Alerts(), "")
	p.Publish(spoilt(40))
	e2e.Contains(t, h.hears("dead_letters_growing", notify.Firing).Message, "grown by 25", "to 40")
	p.Publish(spoilt(0))
	h.heardOnce("dead_letters_growing")
}

func TestAnOutageOfTheLedgerAlertsAndEndsNoOtherAlert(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromLake+"freshness: 1h")
	p.Land("2020-01-01", e2e.Users(20, "a"))
	p.Do(0, "run")
	x := p.ThroughProxy()
	h := alertToHook(p, "")
	config, err := os.ReadFile(filepath.Join(p.Dir, "feeder.yaml"))
	e2e.Must(t, err)
	p.Write("feeder.yaml", strings.Replace(string(config), "ledger: redis", "ledger: online", 1))
	monitor(p)
	h.hears("stale", notify.Firing)

	x.Inject(func([]string) ([]string, bool) { return []string{"UNKNOWN"}, false })
	e2e.Equal(t, "the part", h.hears("unreadable", notify.Firing).Part, "ledger")
	x.Heal()
	h.heardOnce("unreadable")
	e2e.Equal(t, "notices of stale", len(h.heard("stale")), 1)
}
