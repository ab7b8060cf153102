package chaos

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"feeder/test/load"
)

// Of the rules, the bans are for good and block the most popular items. The edits change all the time, and block nothing real.
const bans, edits = 150, 8

// rules is a CMS that repeats old changes, and now and then serves an old snapshot.
type rules struct {
	*campaign
	url string

	mu      sync.Mutex
	changes []string
	// listed has each rule as JSON. An edit's item is the number of the change.
	listed map[string]string
	pulls  int
	cached string
	// banned has when Kafka took each ban.
	banned map[string]time.Time
	// seen has the newest change of each rule that was in the store, since Redis last went back in time.
	seen map[string]int64
	// rewinding counts the faults that are taking Redis back, and rewinds those that have done so.
	rewinding, rewinds int
}

func newRules(t *testing.T, c *campaign) *rules {
	t.Helper()
	r := &rules{campaign: c, listed: map[string]string{}, seen: map[string]int64{}, banned: map[string]time.Time{}}
	r.listed["first"] = `{"id":"first","updated_at":"2020-01-01T00:00:00Z","action":"block","item":"none"}`
	cms := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.pulls++
		if r.pulls%3 != 0 {
			r.cached = fmt.Sprintf(`{"taken":%q,"rules":[%s]}`, time.Now().Format(time.RFC3339Nano), strings.Join(slices.Collect(maps.Values(r.listed)), ","))
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, r.cached)
	}))
	t.Cleanup(cms.Close)
	r.url = cms.URL
	return r
}

func (r *rules) change() {
	r.mu.Lock()
	n := len(r.changes) + 1
	id, item := fmt.Sprint("edit-", n%edits), fmt.Sprint(items*10+n)
	if n%9 == 1 && n/9 < bans {
		id, item = fmt.Sprint("ban-", n/9), strconv.Itoa(n/9)
	}
	change := fmt.Sprintf(`{"id":%q,"updated_at":%q,"action":"block","item":%q}`, id, time.Now().Format(time.RFC3339Nano), item)
	r.listed[id] = change
	if n%9 == 5 {
		change = fmt.Sprintf(`{"id":%q,"updated_at":%q,"deleted":true}`, id, time.Now().Format(time.RFC3339Nano))
		delete(r.listed, id)
	}
	r.changes = append(r.changes, change)
	old := r.changes[max(n-20, 0)]
	r.mu.Unlock()
	r.produce("rules", change)
	if strings.HasPrefix(id, "ban-") {
		r.mu.Lock()
		r.banned[item] = time.Now()
		r.mu.Unlock()
	}
	if n%4 == 0 {
		r.produce("rules", old)
	}
}

// rewind says that Redis is about to lose writes, and returns the function that says it has.
func (r *rules) rewind() (done func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.rewinding++
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.rewinding--
		r.rewinds++
		clear(r.seen)
	}
}

func (r *rules) pull() bool {
	code, _ := r.command("run", "editorial")
	return code == 0
}

// check reads the rules from the store, and reports whether they are the CMS's.
func (r *rules) check() bool {
	var ids []string
	for n := range bans {
		ids = append(ids, fmt.Sprint("ban-", n))
		if n < edits {
			ids = append(ids, fmt.Sprint("edit-", n))
		}
	}
	r.mu.Lock()
	rewinds := r.rewinds
	r.mu.Unlock()
	code, stored, _ := r.feeder(r.ctx, append([]string{"get", "editorial"}, ids...)...)
	if code != 0 || len(stored) != len(ids) {
		r.tally(readsHeading, "editorial: no answer")
		return false
	}
	r.tally(readsHeading, "editorial")
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.rewinding > 0 || r.rewinds != rewinds {
		return false
	}
	same := true
	for i, id := range ids {
		item, found := stored[i].Get("value.item"), stored[i].Get("found").Bool()
		same = same && item.Str == gjson.Get(r.listed[id], "item").Str
		newest, wasStored := r.seen[id]
		switch {
		case !found && wasStored && strings.HasPrefix(id, "ban-"):
			r.violate("6", "editorial: %s was lifted", id)
		case found && item.Int() < newest:
			r.violate("6", "editorial: %s went back from change %d to %d", id, newest, item.Int())
		case found:
			r.seen[id] = item.Int()
		}
	}
	return same
}

func (r *rules) recommend() { r.page() }

// page must always get an answer, with no item whose ban was in Kafka before the time that the answer gives for its rules.
func (r *rules) page() gjson.Result {
	asked := time.Now()
	body, err := load.Send(http.MethodPost, r.serve.url+"/v1/recommend", fmt.Appendf(nil, `{"user":"%d","count":50}`, asked.UnixMilli()%100))
	page := gjson.ParseBytes(body)
	ids := page.Get("items.#.id").Array()
	if err != nil || len(ids) == 0 {
		r.violate("13", "a recommendation gave %v %s", err, body)
	}
	r.tally(readsHeading, "recommendations on the step "+page.Get("step").Str)
	current := asked.Add(-time.Duration(page.Get("rules_age_seconds").Num*float64(time.Second)) - 100*time.Millisecond) // the age is rounded
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, id := range ids {
		if at := r.banned[id.Str]; !at.IsZero() && at.Before(current) {
			r.violate("13", "item %s was recommended %s after its ban, by rules of age %s", id, asked.Sub(at), page.Get("rules_age_seconds"))
		}
	}
	return page
}
