package operations

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"feeder/internal/localstack/testwait"
	"feeder/internal/ops/notify"
	"feeder/test/e2e"
)

// A hook stands in for a user's webhook.
type hook struct {
	t   *testing.T
	url string
	// down makes it answer 503, and refused counts those answers.
	down    atomic.Bool
	refused atomic.Int64

	mu     sync.Mutex
	bodies []string
	auth   string
}

func newHook(t *testing.T) *hook {
	t.Helper()
	h := &hook{t: t}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if h.down.Load() {
			h.refused.Add(1)
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		body, _ := io.ReadAll(r.Body)
		h.mu.Lock()
		defer h.mu.Unlock()
		h.bodies, h.auth = append(h.bodies, string(body)), r.Header.Get("Authorization")
	}))
	t.Cleanup(server.Close)
	h.url = server.URL + "/secret-path"
	return h
}

func (h *hook) received() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.bodies)
}

// heard returns the notices of one alert, in order.
func (h *hook) heard(alert string) []notify.Notice {
	all := e2e.Lines[notify.Notice](h.t, strings.Join(h.received(), "\n"))
	return slices.DeleteFunc(all, func(n notify.Notice) bool { return n.Alert != alert })
}

// hears waits until an alert's latest notice has that state.
func (h *hook) hears(alert string, state notify.State) notify.Notice {
	h.t.Helper()
	var heard []notify.Notice
	testwait.Until(h.t, alert+" is "+string(state), func() bool {
		heard = h.heard(alert)
		return len(heard) > 0 && heard[len(heard)-1].State == state
	})
	return heard[len(heard)-1]
}

// heardOnce waits for an alert's end, and checks that only one firing came before it.
func (h *hook) heardOnce(alert string) {
	h.t.Helper()
	end := h.hears(alert, notify.Resolved)
	heard := h.heard(alert)
	e2e.Equal(h.t, "notices of "+alert, len(heard), 2)
	e2e.Equal(h.t, "the id of the end", end.ID, heard[0].ID)
}

// alertTo adds a brisk `monitor:` section, with further settings that end in a comma.
func alertTo(p *e2e.Project, receivers, settings string) {
	p.Others += "monitor: {every: 500ms, probe_every: 500ms, temporal_ui: 'http://ui.test', runbook: 'http://wiki.test/runbook', " + settings + " receivers: {" + receivers + "}}\n"
	p.Configure(p.Pipeline)
}

func alertToHook(p *e2e.Project, settings string) *hook {
	h := newHook(p.T)
	alertTo(p, "on-call: {webhook: '"+h.url+"', token: sesame}", settings)
	return h
}

func monitor(p *e2e.Project) *e2e.Running {
	g := p.Launch("feeder", nil, "monitor")
	g.Says("msg=watching")
	return g
}

// startAlertmanager returns the URL of one that passes all that it gets to h.
func startAlertmanager(p *e2e.Project, h *hook) string {
	p.T.Helper()
	p.Write("alertmanager.yml", "route: {receiver: all, group_by: ['...'], group_wait: 0s, group_interval: 1s}\n"+
		"receivers: [{name: all, webhook_configs: [{url: '"+h.url+"', send_resolved: true}]}]\n")
	var log e2e.Buffer
	cmd := exec.CommandContext(p.T.Context(), prometheusProgram(p.T, "prometheus-alertmanager"), "--config.file=alertmanager.yml",
		"--storage.path="+filepath.Join(p.Dir, "alertmanager"), "--web.listen-address=127.0.0.1:0", "--cluster.listen-address=")
	cmd.Dir, cmd.Stderr = p.Dir, &log
	e2e.Must(p.T, cmd.Start())
	p.T.Cleanup(func() { _ = cmd.Wait() })
	var address []string
	testwait.Until(p.T, "Alertmanager listens", func() bool {
		address = groups(`"Listening on".* address=(\S+)`, log.String())
		return len(address) > 0
	})
	return "http://" + address[0]
}

// passedOn waits for Alertmanager to tell h of an alert in that state, and returns it.
func (h *hook) passedOn(alert string, state notify.State) (found gjson.Result) {
	h.t.Helper()
	testwait.Until(h.t, "Alertmanager says that "+alert+" is "+string(state), func() bool {
		return slices.ContainsFunc(h.received(), func(body string) bool {
			found = gjson.Get(body, "alerts.0")
			return found.Get("labels.alertname").Str == alert && found.Get("status").Str == string(state)
		})
	})
	return found
}
