package monitor

import (
	"errors"
	"strings"
	"testing"
	"time"

	"feeder/internal/config"
	"feeder/internal/ops/notify"
	"feeder/internal/ops/status"
	"feeder/internal/run/alerting"
)

func TestWhatAReceiverHears(t *testing.T) {
	down := errors.New("down")
	users := func(err error, attempt int32, names ...alerting.Name) []polledPipeline {
		p := polledPipeline{err: err, Pipeline: status.Pipeline{Name: "users"}}
		for _, name := range names {
			p.Alerts = append(p.Alerts, alerting.Alert{Name: name})
		}
		if attempt > 0 {
			p.Running = []status.Run{{Step: "fetch", Attempt: attempt}}
		}
		return []polledPipeline{p}
	}
	var (
		well, failed = view{pipelines: users(nil, 0)}, view{pipelines: users(nil, 0, alerting.Failed)}
		blind, blip  = view{pipelines: users(down, 0)}, view{pipelines: users(nil, 0), temporal: down}
		hung, retry  = view{pipelines: users(nil, 1, alerting.NoProgress)}, view{pipelines: users(nil, 2)}
		both         = view{pipelines: users(nil, 0, alerting.Failed, alerting.Failed)}
	)
	both.pipelines[0].Alerts[1].Realtime = true
	for name, c := range map[string]struct {
		polls []view
		want  string
	}{
		"once each":                   {[]view{failed, failed, well, well, well}, "+users//failed -users//failed"},
		"a moment's gap":              {[]view{failed, well, failed}, "+users//failed"},
		"twice":                       {[]view{failed, well, well, failed}, "+users//failed -users//failed +users//failed"},
		"a blip":                      {[]view{well, blip, well, blind, well}, ""},
		"unreadable is not resolved":  {[]view{failed, blind, blind, blind}, "+users//failed +users//unreadable"},
		"a retry is no recovery":      {[]view{hung, retry, retry, hung}, "+users//no_progress"},
		"nor is Temporal's outage":    {[]view{hung, blip, blip, blip}, "+users//no_progress +/temporal/unreadable"},
		"which hides no other's end":  {[]view{failed, blip, blip}, "+users//failed +/temporal/unreadable -users//failed"},
		"a pipeline that was removed": {[]view{failed, {}, {}}, "+users//failed -users//failed"},
		"events and baseline":         {[]view{failed, both}, "+users//failed +users/realtime/failed"},
	} {
		var (
			site  = Site{Config: &config.Config{}}
			to    = notifier{told: map[string]notify.Notice{}}
			last  round
			heard []string
		)
		for i, v := range c.polls {
			v.at = time.Unix(int64(i+1), 0)
			now := round{view: v, firing: site.notices(v)}
			for _, n := range changes(to.told, last, now) {
				to.note(n)
				heard = append(heard, map[notify.State]string{notify.Firing: "+", notify.Resolved: "-"}[n.State]+subject(n))
			}
			last = now
		}
		if got := strings.Join(heard, " "); got != c.want {
			t.Errorf("%s: heard %q, want %q", name, got, c.want)
		}
	}
}
