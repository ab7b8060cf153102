package test

import (
	"fmt"
	"strings"
	"testing"

	"feeder/internal/featureapi"
	"feeder/internal/localstack"
	"feeder/internal/run/dlq"
	"feeder/internal/run/receipt"
	"feeder/internal/spec"
)

const (
	oneList     = "source: {file: users.csv}\nitem: film\nscore: plays\n"
	listByGenre = oneList + "group_by: genre\n"
	playsHeader = "genre,film,plays\n"
)

func newListsProject(t *testing.T, pipeline string) *project {
	t.Helper()
	return newProjectOf(t, spec.Lists, localstack.Redis, pipeline)
}

// plays returns a CSV of the lists g1, g2 and so on, each of n films whose score is their number plus the edition.
// The rows of a list lie far apart, lowest score first.
func plays(genres, n, edition int) string {
	var text strings.Builder
	text.WriteString(playsHeader)
	for film := 1; film <= n; film++ {
		for genre := 1; genre <= genres; genre++ {
			fmt.Fprintf(&text, "g%d,%d,%d\n", genre, film, film+edition)
		}
	}
	return text.String()
}

// ranks checks which version readers see, and that g1 is whole and of the given edition.
func (p *project) ranks(version string, n, edition int) {
	p.t.Helper()
	var want []string
	for film := n; film > 0; film-- {
		want = append(want, fmt.Sprintf(`{"id":"%d","score":%d}`, film, film+edition))
	}
	got := p.get("g1")
	equal(p.t, "the live version", got.Version, version)
	equal(p.t, "g1", string(got.Value), "["+strings.Join(want, ",")+"]")
}

// compared reconciles, and checks the outcome and the differences, less their examples.
func (p *project) compared(outcome receipt.Outcome, want receipt.Differences, flags ...string) receipt.Receipt {
	p.t.Helper()
	r := p.do(map[receipt.Outcome]int{receipt.Differs: 1}[outcome], "reconcile", flags...)
	if r.Differences == nil {
		p.t.Fatalf("nothing was compared: %s", r.Error)
	}
	want.Examples = r.Differences.Examples
	equal(p.t, "differences", *r.Differences, want)
	equal(p.t, "outcome", r.Outcome, outcome)
	return r
}

func TestListsAreRankedCutAndAccountedFor(t *testing.T) {
	const settings = listByGenre + "top: 4\nvalidate: {invalid_rows: 50%}\n"
	p := newListsProject(t, settings)
	url := p.serve()
	p.configure(settings + "confirm: {url: '" + url + "'}")
	p.write("users.csv", playsHeader+`drama,9,2
drama,10,2
Sci-Fi: {new},9007199254740993,1.5
drama,cut,-1
drama,B,2
drama,again,0
drama,a,2
Sci-Fi: {new},9007199254740992,1.5
Sci-Fi: {new},007,-0.25
drama,again,7
drama,null,
drama,nan,NaN
drama,inf,Inf
drama,,9
,orphan,9
`)
	counts := receipt.Counts{Read: 15, Written: 7, Superseded: 1, Filtered: 2, DeadLettered: 5}
	equal(t, "a dry run's counts", p.do(3, "run", "--dry-run").Counts, counts)
	equal(t, "keys after a dry run", p.keys(""), []string{})
	held := p.do(3, "run")
	equal(t, "counts", held.Counts, counts)
	equal(t, "failed checks", held.Findings.Failed().Names(), []string{"duplicate_keys"})
	contains(t, held.Error, "again")
	equal(t, "states", p.states(), "held")

	p.do(0, "approve", held.Version)
	for name, want := range map[string]string{
		"drama":         `[{"id":"again","score":7},{"id":"10","score":2},{"id":"9","score":2},{"id":"B","score":2}]`,
		"Sci-Fi: {new}": `[{"id":"9007199254740992","score":1.5},{"id":"9007199254740993","score":1.5},{"id":"007","score":-0.25}]`,
	} {
		equal(t, name, string(p.get(name).Value), want)
		response, err := featureapi.Ask(t.Context(), url, featureapi.Request{Pipeline: "users", Keys: []featureapi.Key{featureapi.Key(name)}})
		must(t, err)
		equal(t, "served "+name, string(response.Results[0].Value), want)
	}
	var places []string
	for _, letter := range report[dlq.DeadLetter](p, "dlq", "list", "users") {
		places = append(places, strings.TrimPrefix(letter.Place, "users.csv line "))
	}
	equal(t, "lines of the dead letters", places, []string{"12", "13", "14", "15", "16"})
	equal(t, "dead letters in status", p.status().DeadLetters, 5)
	equal(t, "alerts", p.alerts(), "")
	equal(t, "outcome of the next run", p.do(0, "run").Outcome, receipt.Unchanged)
	p.compared(receipt.Matches, receipt.Differences{})
}

func TestUngroupedListKeepsTheTopThousand(t *testing.T) {
	p := newListsProject(t, oneList)
	equal(t, "counts", p.publish(plays(1, 1200, 0)).Counts, receipt.Counts{Read: 1200, Written: 1000, Filtered: 200})
	all := string(p.get("all").Value)
	equal(t, "entries", strings.Count(all, `"id"`), 1000)
	contains(t, all, `[{"id":"1200","score":1200},`, `,{"id":"201","score":201}]`)
}

func TestListsThatLeaveTheSourceLeaveRedis(t *testing.T) {
	p := newListsProject(t, listByGenre)
	p.worker()
	p.publish(plays(2, 5, 0))
	equal(t, "g2 is found", p.get("g2").Found, true)
	p.publish(plays(1, 5, 1))
	equal(t, "g2 is found once it has left", p.get("g2").Found, false)
	p.ranks(p.publish(plays(1, 4, 2)).Version, 4, 2)
	keys := len(p.keys(""))
	for edition := 3; edition <= 12; edition++ {
		p.publish(plays(1, 4, edition))
	}
	equal(t, "keys after ten more publishes", len(p.keys("")), keys)
	equal(t, "states", p.states(), "live standby standby")
}

func TestEmptyOrShrunkenInputDoesNotReplaceGoodLists(t *testing.T) {
	p := newListsProject(t, listByGenre)
	p.worker()
	first := p.publish(plays(10, 100, 0))
	p.write("users.csv", playsHeader)
	empty := p.do(3, "run")
	contains(t, empty.Error, "1,000 rows live, 0 now")
	p.do(0, "reject")
	equal(t, "keys of the rejected version", p.keys(empty.Version), []string{})

	// Every list is still there, so only their entries show the loss.
	p.write("users.csv", plays(10, 30, 1))
	contains(t, p.do(3, "run").Error, "1,000 rows live, 300 now")
	equal(t, "alerts", p.alerts(), "held")
	p.ranks(first.Version, 100, 0)
	p.ranks(p.do(0, "approve").Version, 30, 1)
}

func TestListsAreReconciledAndRepaired(t *testing.T) {
	p := newListsProject(t, listByGenre)
	p.worker()
	first := p.publish(plays(8, 1, 0) + "gone,1,1\n")
	p.write("users.csv", strings.Replace(plays(8, 1, 0), "g1,1,1", "g1,1,6", 1)+"new,1,1\n")
	differences := receipt.Differences{Missing: 1, Stale: 1, Extra: 1}
	p.compared(receipt.Differs, differences)
	p.ranks(first.Version, 1, 0)
	repaired := p.compared(receipt.Repaired, differences, "--repair")
	p.ranks(repaired.Version, 1, 5)
	p.compared(receipt.Matches, receipt.Differences{})

	must(t, p.redis().Del(t.Context(), p.keys("lists:users:{"+repaired.Version)...).Err())
	contains(t, p.feeder(1, "get", "users", "g1"), "no longer in the store")
	equal(t, "alerts", p.alerts(), "damaged")
	p.ranks(p.do(0, "run").Version, 1, 5)
}
