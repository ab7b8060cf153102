package test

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
)

func TestAnAlertIsSentOnceAcrossMonitorsRestartsAndAnOutageOfItsReceiver(t *testing.T) {
	p := newProject(t, fromFile)
	h := p.alertToHook("")
	p.publish(users(100, "a"))
	p.feeder(0, "status", "--check")
	first, second := p.monitor(), p.monitor()

	h.down.Store(true)
	p.write("users.csv", users(5, "b"))
	held := p.do(exitHeld, "run")
	testwait.Until(t, "the delivery is tried again", func() bool { return h.refused.Load() > 1 })
	h.down.Store(false)
	n := h.hears("held", notify.Firing)
	equal(t, "the notice", []string{n.Site, n.Pipeline, n.Severity, n.Runbook}, []string{p.site, "users", "warning", "http://wiki.test/runbook#held"})
	contains(t, n.Run, "http://ui.test/namespaces/default/workflows/", held.Run)
	contains(t, p.feeder(1, "status", "--check"), "firing: users held", n.Run, n.Runbook)

	stopAll(first, second)
	equal(t, "the token", h.auth, "Bearer sesame")
	logs := first.stderr.String() + second.stderr.String()
	contains(t, logs, "refused with status 503")
	equal(t, "the log has the URL", strings.Contains(logs, "secret-path"), false)

	p.monitor().says(`"an alert fires".*alert=held`)
	p.do(0, "reject")
	h.heardOnce("held")
	equal(t, "all notices", len(h.received()), 2)
	p.feeder(0, "status", "--check")
}

func TestAlertmanagerAndSlackHearOfAFailure(t *testing.T) {
	p := newProject(t, fromFile)
	paged, slack := newHook(t), newHook(t)
	p.alertTo(fmt.Sprintf("pager: {alertmanager: '%s'}, chat: {slack: '%s'}", p.startAlertmanager(paged), slack.url), "")
	p.publish(users(5, "a"))
	p.write("users.csv", "<!channel>,age\n1,2\n")
	failed := p.do(2, "run")
	contains(t, p.feeder(0, "status"), "run: failed in step fetch (Config)")
	p.monitor()

	alert := paged.passedOn("failed", notify.Firing)
	equal(t, "labels", alert.Get("labels").Raw, `{"alertname":"failed","pipeline":"users","severity":"critical","site":"`+p.site+`"}`)
	equal(t, "the runbook", alert.Get("annotations.runbook_url").Str, "http://wiki.test/runbook#failed")
	contains(t, alert.Get("generatorURL").Str, failed.Run)

	p.publish(users(5, "b"))
	paged.passedOn("failed", notify.Resolved)
	testwait.Until(t, "Slack has both messages", func() bool { return len(slack.received()) == 2 })
	message := gjson.Parse(slack.received()[0])
	contains(t, message.Get("blocks.0.text.text").Str, "FIRING "+p.site+"/users: failed", failed.Run+"/history|Run>", "#failed|Runbook>")
	contains(t, message.Get(`blocks.#(text.type="plain_text").text.text`).Str, "<!channel>")
	equal(t, "markup quotes the data", strings.Contains(message.Get("text").Str+message.Get("blocks.0").Raw, "channel"), false)
	contains(t, slack.received()[1], "RESOLVED")
}

func TestAHungSourceAlertsAndItsHistoryNamesTheStepPositionAndError(t *testing.T) {
	api := newMovieAPI(t, 10, films(1, 10, "drama", 1)...)
	p := newTagsProject(t, api.pipeline("")+"budget: {fetch: {stall: 3s, attempts: 5, backoff: 100ms}}")
	h := p.alertToHook("no_progress_after: 3s,")
	api.fail(func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("after") != "" {
			<-r.Context().Done()
			return
		}
		fmt.Fprintf(w, `{"data": [%s], "next": "1"}`, jsonLines(film(1, "drama", 1)))
	})
	p.worker()
	r := p.do(1, "run")

	slow := h.hears("no_progress", notify.Resolved)
	contains(t, slow.Message, "fetch")
	contains(t, slow.Run, r.Run)
	h.heardOnce("no_progress")
	stuck := h.hears("stuck", notify.Firing)
	contains(t, stuck.Message, "fetch", "page 1")
	contains(t, stuck.Run, r.Run)
	contains(t, p.history(r.Workflow, r.Run), `name:"tags.fetch"`)
	contains(t, p.failedStep(r), "page 1", "no progress")

	api.mend()
	p.syncs(10)
	h.heardOnce("stuck")
	h.heardOnce("probe_failed")
	equal(t, "keys that the probe read", p.status().Probe.Keys, 8)
}

func TestAScheduleFiresAndPublishes(t *testing.T) {
	p := newProject(t, fromFile+`schedule: "* * * * *"`)
	p.write("users.csv", users(20, "a"))
	contains(t, p.feeder(0, "status"), "not applied")
	p.apply()
	p.worker()
	testwait.Until(t, "the schedule has published", func() bool { return len(p.keys("receipts")) > 0 })
	s := p.status()
	equal(t, "outcome", s.LastRun.Outcome, receipt.Published)
	equal(t, "the schedule's last run", s.Schedules[0].Workflow, s.LastRun.Workflow)
	p.serves(s.LastRun.Version, "a")
	must(t, p.schedule(p.temporal()).Delete(t.Context()))
}

func TestASkippedRunIsCountedAndAlertsAsDoesOneWithNoWorker(t *testing.T) {
	p := newProject(t, fromFile+`schedule: "0 2 3 3 *"`)
	h := p.alertToHook("no_progress_after: 1s,")
	p.write("users.csv", users(20, "a"))
	c := p.temporal()
	first := p.fire(c)
	p.monitor()
	contains(t, h.hears("no_progress", notify.Firing).Message, "no worker has taken")

	must(t, p.schedule(c).Trigger(t.Context(), client.ScheduleTriggerOptions{}))
	contains(t, h.hears("overlapping", notify.Firing).Run, "users")
	equal(t, "skipped runs", p.status().SkippedRuns, 1)

	p.worker()
	p.receiptOf(first)
	h.heardOnce("no_progress")
	h.heardOnce("overlapping")
}

func TestRepublishingOldDataDoesNotImproveFreshness(t *testing.T) {
	p := newProject(t, fromLake+"freshness: 30h")
	contains(t, p.feeder(1, "status", "--check"), "stale", "nothing is live")
	p.land("2020-01-01", users(20, "a"))
	covers, ready := time.Date(2020, 1, 2, 0, 0, 0, 0, time.UTC), time.Now().Add(-3*time.Hour)
	for _, name := range []string{"_SUCCESS", "part-0.csv"} {
		must(t, os.Chtimes(filepath.Join(p.dir, "lake/dt=2020-01-01", name), ready, ready))
	}
	p.do(0, "run")
	before := p.status()
	r := p.do(0, "run", "--republish")
	after := p.status()

	equal(t, "a new version is live", after.Live.ID != before.Live.ID, true)
	equal(t, "it is no fresher", *after.FreshnessSeconds >= *before.FreshnessSeconds, true)
	equal(t, "sync duration", *after.Times.Sync, r.Times.End.Sub(r.Times.Began).Seconds())
	equal(t, "publish delay", int(*after.Times.Publish/3600), 3)
	equal(t, "end-to-end delay", *after.Times.EndToEnd, r.Times.Confirmed.Sub(covers).Seconds())
	contains(t, p.feeder(1, "status", "--check"), "firing: users stale", "sync duration", "publish delay", "end-to-end delay", "freshness")

	// With Temporal dead as well as the workers.
	config, err := os.ReadFile(filepath.Join(p.dir, "feeder.yaml"))
	must(t, err)
	p.write("feeder.yaml", strings.Replace(string(config), stacktest.Address(t, localstack.Temporal), stacktest.Address(t, localstack.Redis), 1))
	contains(t, p.feeder(1, "status", "--check"), "firing: users stale, users unreadable")
}

func TestTheProbeNoticesAPipelineThatNeverRanAndAServiceThatIsDown(t *testing.T) {
	p := newProject(t, fromFile)
	p.others = "serving: {token: sesame}\n"
	p.configure(p.pipeline)
	serve := p.launch("feeder-serve", nil, "--listen", "127.0.0.1:0")
	h := p.alertToHook("serving: '" + serve.url() + "',")
	p.monitor()
	contains(t, h.hears("probe_failed", notify.Firing).Message, "nothing has been published")
	p.publish(users(20, "a"))
	h.heardOnce("probe_failed")
	testwait.Until(t, "a probe passes", func() bool { return p.status().Probe.OK })

	stopAll(serve)
	contains(t, h.hears("probe_failed", notify.Firing).Message, serve.url())
}

func TestDeadLettersAlertWhenTheyGrow(t *testing.T) {
	p := newProject(t, fromFile+"columns: {age: int64}\nvalidate: {invalid_rows: 50%}")
	h := p.alertToHook("")
	spoilt := func(rows int) string {
		return users(100, "a") + strings.Repeat("x,old,a\n", rows)
	}
	p.publish(spoilt(15))
	p.monitor()
	testwait.Until(t, "the monitor has the count", func() bool {
		return p.redis().HExists(t.Context(), "feeder:"+p.site+":ledger:{users}:watch", "counts").Val()
	})
	equal(t, "alerts at a steady count", p.alerts(), "")
	p.publish(spoilt(40))
	contains(t, h.hears("dead_letters_growing", notify.Firing).Message, "grown by 25", "to 40")
	p.publish(spoilt(0))
	h.heardOnce("dead_letters_growing")
}

func TestAnOutageOfTheLedgerAlertsAndEndsNoOtherAlert(t *testing.T) {
	p := newProject(t, fromLake+"freshness: 1h")
	p.land("2020-01-01", users(20, "a"))
	p.do(0, "run")
	x := p.throughProxy()
	h := p.alertToHook("")
	config, err := os.ReadFile(filepath.Join(p.dir, "feeder.yaml"))
	must(t, err)
	p.write("feeder.yaml", strings.Replace(string(config), "ledger: redis", "ledger: online", 1))
	p.monitor()
	h.hears("stale", notify.Firing)

	x.inject(func([]string) ([]string, bool) { return []string{"UNKNOWN"}, false })
	equal(t, "the part", h.hears("unreadable", notify.Firing).Part, "ledger")
	x.heal()
	h.heardOnce("unreadable")
	equal(t, "notices of stale", len(h.heard("stale")), 1)
}
