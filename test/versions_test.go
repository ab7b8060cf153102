package test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.temporal.io/api/enums/v1"

	"feeder/internal/fault"
	"feeder/internal/featureapi"
	"feeder/internal/localstack/testwait"
	"feeder/internal/run/receipt"
)

func TestReadersNeverSeeAMixedOrMissingRow(t *testing.T) {
	const rows = 600
	p := newProject(t, fromFile+"keep: {versions: 1}")
	p.worker()
	editions := map[string]string{p.publish(users(rows, "e0")).Version: "e0"}
	url := p.serve()
	var request featureapi.Request
	for id := 1; id <= rows; id += 7 {
		request.Keys = append(request.Keys, featureapi.Key(fmt.Sprint(id)))
	}

	var (
		readers sync.WaitGroup
		stop    atomic.Bool
		// seen maps each version that a reader got to the edition of its rows.
		seen sync.Map
	)
	defer readers.Wait()
	defer stop.Store(true)
	for range 2 {
		readers.Go(func() {
			for !stop.Load() {
				response, err := featureapi.Ask(t.Context(), url, request)
				if err != nil {
					t.Error(err)
					return
				}
				for _, result := range response.Results {
					_, edition, _ := strings.Cut(strings.TrimSuffix(string(result.Value), `"}`), `"edition":"`)
					if first, _ := seen.LoadOrStore(response.Version, edition); !result.Found || first != edition {
						t.Errorf("version %s gave %s for key %s, and %s before", response.Version, result.Value, result.Key, first)
						return
					}
				}
			}
		})
	}
	// Each round makes two switches and a rollback, and retires two versions under the readers.
	for round := 1; round <= 6; round++ {
		good, bad := fmt.Sprint("good", round), fmt.Sprint("bad", round)
		p.write("users.csv", users(rows, good))
		if round > 1 {
			p.do(3, "run")
			editions[p.do(0, "approve").Version] = good
		} else {
			editions[p.do(0, "run").Version] = good
		}
		latest := p.publish(users(rows, bad)).Version
		editions[latest] = bad
		testwait.Until(t, "a reader has seen the new version", func() bool {
			_, ok := seen.Load(latest)
			return ok || t.Failed()
		})
		p.serves(p.do(0, "rollback").Version, good)
	}
	for version, edition := range seen.Range {
		equal(t, fmt.Sprint("the edition of ", version), fmt.Sprint(edition), editions[fmt.Sprint(version)])
	}
}

func TestStaleKeysGoAndStorageStaysBounded(t *testing.T) {
	p := newProject(t, fromFile)
	p.publish("id,n\na,0\nb,0\n")
	p.publish("id,n\na,1\n")
	equal(t, "b is found", p.get("b").Found, false)
	p.publish("id,n\na,2\n")
	keys := len(p.keys(""))
	for n := 3; n <= 12; n++ {
		p.publish(fmt.Sprintf("id,n\na,%d\n", n))
	}
	equal(t, "keys after ten more publishes", len(p.keys("")), keys)
	equal(t, "states", p.states(), "live standby standby")
}

func TestCorrectionIsRepublishedAndOlderInputIsRefused(t *testing.T) {
	p := newProject(t, fromLake)
	p.land("2026-03-02", users(5, "five"))
	first := p.do(0, "run")
	p.land("2026-03-02", users(5, "seven"))
	second := p.do(0, "run")
	if second.Version == first.Version {
		t.Fatal("a correction kept its version")
	}
	p.serves(second.Version, "seven")

	p.land("2026-03-01", users(5, "older"))
	p.configure("source: {file: lake/dt=2026-03-01}\nkey: id")
	for _, flags := range [][]string{nil, {"--republish"}} {
		r := p.do(1, "run", flags...)
		equal(t, "kind", r.ErrorKind, fault.Refused)
		contains(t, r.Error, "2026-03-02T00:00:00Z, which is older than the live version's 2026-03-03T00:00:00Z")
	}
	p.serves(second.Version, "seven")
	p.serves(p.do(0, "run", "--allow-older").Version, "older")
}

func TestRollbackRestoresTheSchemaAndSticks(t *testing.T) {
	p := newProject(t, fromFile)
	first := p.publish(users(20, "good"))
	contains(t, p.do(1, "rollback").Error, "no earlier version")
	p.configure(fromFile + "columns: {age: float}")
	second := p.publish(strings.ReplaceAll(users(20, "bad"), "\n", ",extra\n"))

	equal(t, "outcome", p.do(0, "rollback").Outcome, receipt.RolledBack)
	equal(t, "the row", string(p.get("1").Value), `{"age":19,"edition":"good"}`)
	contains(t, p.do(3, "run").Error, "rollback: expected an approval")
	p.write("users.csv", users(20, "fixed"))
	fixed := p.do(3, "run")
	p.serves(first.Version, "good")
	equal(t, "states", p.states(), "held withdrawn live")
	contains(t, p.do(1, "rollback", "--to", fixed.Version).Error, "not kept for a rollback")

	p.do(0, "approve")
	p.serves(fixed.Version, "fixed")
	equal(t, "keys of the withdrawn version", p.keys(second.Version), []string{})
	p.publish(users(20, "next"))
	p.serves(p.do(0, "rollback", "--to", first.Version).Version, "good")
}

func TestRepeatsAndFailuresKeepTheRollbackTarget(t *testing.T) {
	p := newProject(t, fromFile+"keep: {versions: 1}")
	x := p.throughProxy()
	first := p.publish(users(20, "good"))
	p.publish(users(20, "bad"))
	equal(t, "outcome", p.do(0, "run").Outcome, receipt.Unchanged)
	equal(t, "outcome", p.do(0, "run", "--republish").Outcome, receipt.Published)

	x.inject(func(command []string) ([]string, bool) {
		if rowsIn(command) > 0 {
			command = []string{"echo", "open"}
		}
		return command, false
	})
	p.write("users.csv", users(20, "lost"))
	failed := p.do(1, "run")
	equal(t, "keys of the failed version", p.keys(failed.Version), []string{})

	p.do(0, "rollback")
	p.serves(first.Version, "good")
}

func TestRollbackWaitsForNoRunAndDefeatsIt(t *testing.T) {
	p := newProject(t, fromFile)
	x := p.throughProxy()
	p.worker()
	first := p.publish(users(20, "good"))
	p.publish(users(20, "bad"))
	p.write("users.csv", users(20, "late"))
	d := p.damAfter(x, 0)
	run := p.begin("run")
	testwait.Until(t, "the load writes", d.reached.Load)

	p.do(0, "rollback")
	p.serves(first.Version, "good")
	d.open()
	r := run.receipt(1)
	equal(t, "kind", r.ErrorKind, fault.Superseded)
	p.serves(first.Version, "good")
	equal(t, "keys of the defeated version", p.keys(r.Version), []string{})
}

func TestRollbackToADamagedVersionIsRefused(t *testing.T) {
	p := newProject(t, fromFile)
	first := p.publish(users(20, "a"))
	second := p.publish(users(20, "b"))
	must(t, p.redis().HDel(t.Context(), p.keys("features:users:{" + first.Version)[0], "3").Err())
	contains(t, p.do(1, "rollback").Error, "has 19 rows in the target, and had 20")
	p.serves(second.Version, "b")
}

func TestRunIsGreenOnlyOnceTheDeployedServiceReportsIt(t *testing.T) {
	p := newProject(t, fromFile)
	served := p.serve()
	var (
		lagging atomic.Bool
		asked   atomic.Int64
	)
	// The user's gateway needs a token, and can lag behind the service.
	gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked.Add(1)
		switch {
		case r.URL.Query().Get("token") != "hunter2":
			w.WriteHeader(http.StatusForbidden)
		case lagging.Load():
			fmt.Fprint(w, `{"version":"yesterday"}`)
		default:
			http.Redirect(w, r, served+featureapi.Path, http.StatusTemporaryRedirect)
		}
	}))
	defer gateway.Close()
	confirmed := fromFile + "confirm: {url: '" + gateway.URL + "?token=hunter2'}\n"
	p.configure(confirmed)

	lagging.Store(true)
	p.write("users.csv", users(20, "first"))
	run := p.begin("run")
	testwait.Until(t, "the run has asked twice", func() bool { return asked.Load() >= 2 })
	caughtUp := time.Now()
	lagging.Store(false)
	first := run.receipt(0)
	if first.Times.Confirmed.Before(caughtUp) {
		t.Fatalf("confirmed at %s, before the service caught up at %s", first.Times.Confirmed, caughtUp)
	}

	lagging.Store(true)
	p.configure(confirmed + "budget: {confirm: {attempts: 2}}")
	p.write("users.csv", users(20, "second"))
	r := p.do(1, "run")
	contains(t, r.Error, `serves version "yesterday"`, first.Version+" is live")
	p.serves(first.Version, "first")
	equal(t, "states", p.states(), "live")
	equal(t, "alerts", p.alerts(), "stuck")

	var visible strings.Builder
	fmt.Fprint(&visible, r)
	events := p.temporal().GetWorkflowHistory(t.Context(), r.Workflow, r.Run, false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT)
	for events.HasNext() {
		event, err := events.Next()
		must(t, err)
		visible.WriteString(event.String())
	}
	contains(t, visible.String(), gateway.URL)
	equal(t, "the token shows", strings.Contains(visible.String(), "hunter2"), false)
}
