package versions

import (
	"fmt"
	"strings"
	"testing"

	"feeder/internal/featureapi"
	"feeder/internal/run/dlq"
	"feeder/internal/run/receipt"
	"feeder/test/e2e"
)

const (
	oneList     = "source: {file: users.csv}\nitem: film\nscore: plays\n"
	listByGenre = oneList + "group_by: genre\n"
	playsHeader = "genre,film,plays\n"
)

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

func TestListsAreRankedCutAndAccountedFor(t *testing.T) {
	const settings = listByGenre + "top: 4\nvalidate: {invalid_rows: 50%}\n"
	p := e2e.NewListsProject(t, settings)
	url := p.Serve()
	p.Configure(settings + "confirm: {url: '" + url + "'}")
	p.Write("users.csv", playsHeader+`drama,9,2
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
	e2e.Equal(t, "a dry run's counts", p.Do(3, "run", "--dry-run").Counts, counts)
	e2e.Equal(t, "keys after a dry run", p.Keys(""), []string{})
	held := p.Do(3, "run")
	e2e.Equal(t, "counts", held.Counts, counts)
	e2e.Equal(t, "failed checks", held.Findings.Failed().Names(), []string{"duplicate_keys"})
	e2e.Contains(t, held.Error, "again")
	e2e.Equal(t, "states", p.States(), "held")

	p.Do(0, "approve", held.Version)
	for name, want := range map[string]string{
		"drama":         `[{"id":"again","score":7},{"id":"10","score":2},{"id":"9","score":2},{"id":"B","score":2}]`,
		"Sci-Fi: {new}": `[{"id":"9007199254740992","score":1.5},{"id":"9007199254740993","score":1.5},{"id":"007","score":-0.25}]`,
	} {
		e2e.Equal(t, name, string(p.Get(name).Value), want)
		response, err := featureapi.Ask(t.Context(), url, featureapi.Request{Pipeline: "users", Keys: []featureapi.Key{featureapi.Key(name)}})
		e2e.Must(t, err)
		e2e.Equal(t, "served "+name, string(response.Results[0].Value), want)
	}
	var places []string
	for _, letter := range e2e.Report[dlq.DeadLetter](p, "dlq", "list", "users") {
		places = append(places, strings.TrimPrefix(letter.Place, "users.csv line "))
	}
	e2e.Equal(t, "lines of the dead letters", places, []string{"12", "13", "14", "15", "16"})
	e2e.Equal(t, "dead letters in status", p.Status().DeadLetters, 5)
	e2e.Equal(t, "alerts", p.Alerts(), "")
	e2e.Equal(t, "outcome of the next run", p.Do(0, "run").Outcome, receipt.Unchanged)
	p.Compared(receipt.Matches, receipt.Differences{})
}

func TestUngroupedListKeepsTheTopThousand(t *testing.T) {
	p := e2e.NewListsProject(t, oneList)
	e2e.Equal(t, "counts", p.Publish(plays(1, 1200, 0)).Counts, receipt.Counts{Read: 1200, Written: 1000, Filtered: 200})
	all := string(p.Get("all").Value)
	e2e.Equal(t, "entries", strings.Count(all, `"id"`), 1000)
	e2e.Contains(t, all, `[{"id":"1200","score":1200},`, `,{"id":"201","score":201}]`)
}

func TestListsThatLeaveTheSourceLeaveRedis(t *testing.T) {
	p := e2e.NewListsProject(t, listByGenre)
	p.Worker()
	p.Publish(plays(2, 5, 0))
	e2e.Equal(t, "g2 is found", p.Get("g2").Found, true)
	p.Publish(plays(1, 5, 1))
	e2e.Equal(t, "g2 is found once it has left", p.Get("g2").Found, false)
	p.Ranks(p.Publish(plays(1, 4, 2)).Version, 4, 2)
	keys := len(p.Keys(""))
	for edition := 3; edition <= 12; edition++ {
		p.Publish(plays(1, 4, edition))
	}
	e2e.Equal(t, "keys after ten more publishes", len(p.Keys("")), keys)
	e2e.Equal(t, "states", p.States(), "live standby standby")
}

func TestEmptyOrShrunkenInputDoesNotReplaceGoodLists(t *testing.T) {
	p := e2e.NewListsProject(t, listByGenre)
	p.Worker()
	first := p.Publish(plays(10, 100, 0))
	p.Write("users.csv", playsHeader)
	empty := p.Do(3, "run")
	e2e.Contains(t, empty.Error, "1,000 rows live, 0 now")
	p.Do(0, "reject")
	e2e.Equal(t, "keys of the rejected version", p.Keys(empty.Version), []string{})

	// Every list is still there, so only their entries show the loss.
	p.Write("users.csv", plays(10, 30, 1))
	e2e.Contains(t, p.Do(3, "run").Error, "1,000 rows live, 300 now")
	e2e.Equal(t, "alerts", p.Alerts(), "held")
	p.Ranks(first.Version, 100, 0)
	p.Ranks(p.Do(0, "approve").Version, 30, 1)
}

func TestListsAreReconciledAndRepaired(t *testing.T) {
	p := e2e.NewListsProject(t, listByGenre)
	p.Worker()
	first := p.Publish(plays(8, 1, 0) + "gone,1,1\n")
	p.Write("users.csv", strings.Replace(plays(8, 1, 0), "g1,1,1", "g1,1,6", 1)+"new,1,1\n")
	differences := receipt.Differences{Missing: 1, Stale: 1, Extra: 1}
	p.Compared(receipt.Differs, differences)
	p.Ranks(first.Version, 1, 0)
	repaired := p.Compared(receipt.Repaired, differences, "--repair")
	p.Ranks(repaired.Version, 1, 5)
	p.Compared(receipt.Matches, receipt.Differences{})

	e2e.Must(t, p.Redis().Del(t.Context(), p.Keys("lists:users:{"+repaired.Version)...).Err())
	e2e.Contains(t, p.Feeder(1, "get", "users", "g1"), "no longer in the store")
	e2e.Equal(t, "alerts", p.Alerts(), "damaged")
	p.Ranks(p.Do(0, "run").Version, 1, 5)
}
