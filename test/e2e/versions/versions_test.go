package versions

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
	"feeder/test/e2e"
)

func TestReadersNeverSeeAMixedOrMissingRow(t *testing.T) {
	const rows = 600
	p := e2e.NewProject(t, e2e.FromFile+"keep: {versions: 1}")
	p.Worker()
	editions := map[string]string{p.Publish(e2e.Users(rows, "e0")).Version: "e0"}
	url := p.Serve()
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
		p.Write("users.csv", e2e.Users(rows, good))
		if round > 1 {
			p.Do(3, "run")
			editions[p.Do(0, "approve").Version] = good
		} else {
			editions[p.Do(0, "run").Version] = good
		}
		latest := p.Publish(e2e.Users(rows, bad)).Version
		editions[latest] = bad
		testwait.Until(t, "a reader has seen the new version", func() bool {
			_, ok := seen.Load(latest)
			return ok || t.Failed()
		})
		p.Serves(p.Do(0, "rollback").Version, good)
	}
	for version, edition := range seen.Range {
		e2e.Equal(t, fmt.Sprint("the edition of ", version), fmt.Sprint(edition), editions[fmt.Sprint(version)])
	}
}

func TestStaleKeysGoAndStorageStaysBounded(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile)
	p.Publish("id,n\na,0\nb,0\n")
	p.Publish("id,n\na,1\n")
	e2e.Equal(t, "b is found", p.Get("b").Found, false)
	p.Publish("id,n\na,2\n")
	keys := len(p.Keys(""))
	for n := 3; n <= 12; n++ {
		p.Publish(fmt.Sprintf("id,n\na,%d\n", n))
	}
	e2e.Equal(t, "keys after ten more publishes", len(p.Keys("")), keys)
	e2e.Equal(t, "states", p.States(), "live standby standby")
}

func TestCorrectionIsRepublishedAndOlderInputIsRefused(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromLake)
	p.Land("2026-03-02", e2e.Users(5, "five"))
	first := p.Do(0, "run")
	p.Land("2026-03-02", e2e.Users(5, "seven"))
	second := p.Do(0, "run")
	if second.Version == first.Version {
		t.Fatal("a correction kept its version")
	}
	p.Serves(second.Version, "seven")

	p.Land("2026-03-01", e2e.Users(5, "older"))
	p.Configure("source: {file: lake/dt=2026-03-01}\nkey: id")
	for _, flags := range [][]string{nil, {"--republish"}} {
		r := p.Do(1, "run", flags...)
		e2e.Equal(t, "kind", r.ErrorKind, fault.Refused)
		e2e.Contains(t, r.Error, "2026-03-02T00:00:00Z, which is older than the live version's 2026-03-03T00:00:00Z")
	}
	p.Serves(second.Version, "seven")
	p.Serves(p.Do(0, "run", "--allow-older").Version, "older")
}

func TestRollbackRestoresTheSchemaAndSticks(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile)
	first := p.Publish(e2e.Users(20, "good"))
	e2e.Contains(t, p.Do(1, "rollback").Error, "no earlier version")
	p.Configure(e2e.FromFile + "columns: {age: float}")
	second := p.Publish(strings.ReplaceAll(e2e.Users(20, "bad"), "\n", ",extra\n"))

	e2e.Equal(t, "outcome", p.Do(0, "rollback").Outcome, receipt.RolledBack)
	e2e.Equal(t, "the row", string(p.Get("1").Value), `{"age":19,"edition":"good"}`)
	e2e.Contains(t, p.Do(3, "run").Error, "rollback: expected an approval")
	p.Write("users.csv", e2e.Users(20, "fixed"))
	fixed := p.Do(3, "run")
	p.Serves(first.Version, "good")
	e2e.Equal(t, "states", p.States(), "held withdrawn live")
	e2e.Contains(t, p.Do(1, "rollback", "--to", fixed.Version).Error, "not kept for a rollback")

	p.Do(0, "approve")
	p.Serves(fixed.Version, "fixed")
	e2e.Equal(t, "keys of the withdrawn version", p.Keys(second.Version), []string{})
	p.Publish(e2e.Users(20, "next"))
	p.Serves(p.Do(0, "rollback", "--to", first.Version).Version, "good")
}

func TestRepeatsAndFailuresKeepTheRollbackTarget(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile+"keep: {versions: 1}")
	x := p.ThroughProxy()
	first := p.Publish(e2e.Users(20, "good"))
	p.Publish(e2e.Users(20, "bad"))
	e2e.Equal(t, "outcome", p.Do(0, "run").Outcome, receipt.Unchanged)
	e2e.Equal(t, "outcome", p.Do(0, "run", "--republish").Outcome, receipt.Published)

	x.Inject(func(command []string) ([]string, bool) {
		if e2e.RowsIn(command) > 0 {
			command = []string{"echo", "open"}
		}
		return command, false
	})
	p.Write("users.csv", e2e.Users(20, "lost"))
	failed := p.Do(1, "run")
	e2e.Equal(t, "keys of the failed version", p.Keys(failed.Version), []string{})

	p.Do(0, "rollback")
	p.Serves(first.Version, "good")
}

func TestRollbackWaitsForNoRunAndDefeatsIt(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile)
	x := p.ThroughProxy()
	p.Worker()
	first := p.Publish(e2e.Users(20, "good"))
	p.Publish(e2e.Users(20, "bad"))
	p.Write("users.csv", e2e.Users(20, "late"))
	d := p.DamAfter(x, 0)
	run := p.Begin("run")
	testwait.Until(t, "the load writes", d.Reached.Load)

	p.Do(0, "rollback")
	p.Serves(first.Version, "good")
	d.Open()
	r := run.Receipt(1)
	e2e.Equal(t, "kind", r.ErrorKind, fault.Superseded)
	p.Serves(first.Version, "good")
	e2e.Equal(t, "keys of the defeated version", p.Keys(r.Version), []string{})
}

func TestRollbackToADamagedVersionIsRefused(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile)
	first := p.Publish(e2e.Users(20, "a"))
	second := p.Publish(e2e.Users(20, "b"))
	e2e.Must(t, p.Redis().HDel(t.Context(), p.Keys("features:users:{" + first.Version)[0], "3").Err())
	e2e.Contains(t, p.Do(1, "rollback").Error, "has 19 rows in the target, and had 20")
	p.Serves(second.Version, "b")
}

func TestRunIsGreenOnlyOnceTheDeployedServiceReportsIt(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile)
	served := p.Serve()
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
	confirmed := e2e.FromFile + "confirm: {url: '" + gateway.URL + "?token=hunter2'}\n"
	p.Configure(confirmed)

	lagging.Store(true)
	p.Write("users.csv", e2e.Users(20, "first"))
	run := p.Begin("run")
	testwait.Until(t, "the run has asked twice", func() bool { return asked.Load() >= 2 })
	caughtUp := time.Now()
	lagging.Store(false)
	first := run.Receipt(0)
	if first.Times.Confirmed.Before(caughtUp) {
		t.Fatalf("confirmed at %s, before the service caught up at %s", first.Times.Confirmed, caughtUp)
	}

	lagging.Store(true)
	p.Configure(confirmed + "budget: {confirm: {attempts: 2}}")
	p.Write("users.csv", e2e.Users(20, "second"))
	r := p.Do(1, "run")
	e2e.Contains(t, r.Error, `serves version "yesterday"`, first.Version+" is live")
	p.Serves(first.Version, "first")
	e2e.Equal(t, "states", p.States(), "live")
	e2e.Equal(t, "alerts", p.Alerts(), "stuck")

	var visible strings.Builder
	fmt.Fprint(&visible, r)
	events := p.Temporal().GetWorkflowHistory(t.Context(), r.Workflow, r.Run, false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT)
	for events.HasNext() {
		event, err := events.Next()
		e2e.Must(t, err)
		visible.WriteString(event.String())
	}
	e2e.Contains(t, visible.String(), gateway.URL)
	e2e.Equal(t, "the token shows", strings.Contains(visible.String(), "hunter2"), false)
}
