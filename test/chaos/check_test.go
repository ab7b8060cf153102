package chaos

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	store "feeder/internal/run/dataset"
	"feeder/internal/store/milvus"
	"feeder/test/load"
)

// sample returns the first keys, the last, and some at random.
func (d *dataset) sample() []string {
	d.mu.Lock()
	if d.all == nil {
		d.all, d.editions = d.keys(), map[string]int{}
	}
	d.mu.Unlock()
	if len(d.all) < 50 {
		return d.all
	}
	keys := slices.Concat(d.all[:clickers], d.all[len(d.all)-12:])
	for range 20 {
		keys = append(keys, d.all[rand.IntN(len(d.all))])
	}
	return keys
}

// check reads keys through feeder-serve, of which the first must be the dataset's first. It reports whether there was an answer.
func (d *dataset) check(keys []string) (answer gjson.Result, answered bool) {
	before := d.promised()
	request, _ := json.Marshal(map[string]any{"pipeline": d.name, "keys": keys})
	body, err := load.Send(http.MethodPost, d.serve.url+"/v1/features", request)
	if err != nil {
		if strings.Contains(err.Error(), "no version is live") && before.floor > 0 {
			d.violate("2", "%s: %v", d.name, err)
		}
		gone := strings.Contains(err.Error(), store.ErrVersionGone.Error()) || strings.Contains(err.Error(), "damaged")
		// A restored catalog may name a collection that has been dropped since the dump.
		mayBeGone := d.name == "vectors" && (before.restored || d.promised().restored)
		if gone && !mayBeGone {
			d.violate("3", "%s: %v", d.name, err)
		}
		d.tally(readsHeading, d.name+": no answer")
		return answer, false
	}
	d.tally(readsHeading, d.name)
	answer = gjson.ParseBytes(body)
	version, results := answer.Get("version").Str, answer.Get("results").Array()
	edition := d.editionOf(results[0].Get("value"))

	d.mu.Lock()
	after, known := d.bounds, d.editions[version]
	d.editions[version] = edition
	d.mu.Unlock()
	switch stands := before.epoch == after.epoch; {
	case len(results) != len(keys) || edition == 0:
		d.violate("3", "%s: an answer lacks keys: %.300s", d.name, answer)
	case known != 0 && known != edition:
		d.violate("3", "%s: version %s was edition %d, and is now %d", d.name, version, known, edition)
	case shrunken(edition):
		d.violate("2", "%s: shrunken edition %d is live", d.name, edition)
	case stands && edition < before.floor:
		d.violate("4 or 6", "%s: edition %d is served after a green run of edition %d", d.name, edition, before.floor)
	case stands && before.pinned != "" && version != before.pinned:
		d.violate("5", "%s: version %s is served after a rollback to %s", d.name, version, before.pinned)
	}
	for i, result := range results {
		if fault := d.fault(edition, keys[i], result.Get("value")); fault != "" {
			d.violate("3", "%s: key %s of edition %d, version %s, is %.200s: %s", d.name, keys[i], edition, version, result.Get("value").Raw, fault)
		}
	}
	return answer, true
}

// checkFinalState reads everything, once the faults have ended and each pipeline has had a green run.
func (c *campaign) checkFinalState() {
	for _, d := range c.datasets {
		d.sample()
		for keys := range slices.Chunk(d.all, 5000) {
			c.await("13", d.name+" can be read", func() bool {
				_, answered := d.check(append([]string{d.all[0]}, keys...))
				return answered
			})
		}
	}
	c.await("13", "tags can be read", c.tags.check)
	c.await("8", "every event is counted", c.events.settled)
	c.await("6 or 9", "the rules are the CMS's", c.rules.check)
	c.await("13", "serving is back on the step normal", func() bool { return c.rules.page().Get("step").Str == "normal" })
	if left := c.leftovers(); len(left) > 0 {
		c.violate("3", "these belong to no version that is kept: %s", left)
	}
}

var versionID = regexp.MustCompile(`\d{8}[-_]\d{6}[-_][a-z0-9]{5}`)

// leftovers lists the Redis keys and collections of versions that `feeder versions` does not know.
func (c *campaign) leftovers() (left []string) {
	kept := map[string]bool{}
	// A version's id starts with its time.
	afterRestore := time.Unix(c.restoredAt.Load()+1, 0).UTC().Format("20060102-150405")
	standby := "" // the newest version of the vectors to roll back to
	for _, name := range []string{"users", "totals", "popular", "vectors"} {
		_, versions, _ := c.feeder(c.ctx, "versions", name)
		for _, v := range versions {
			kept[v.Get("version").Str] = true
			if name == "vectors" && v.Get("state").Str == "standby" {
				standby = max(standby, v.Get("version").Str)
			}
		}
		if len(versions) > 5 {
			left = append(left, fmt.Sprintf("%s keeps %d versions", name, len(versions)))
		}
	}
	for _, name := range slices.Concat(c.redisKeys("redis"), c.redisKeys("books"), c.collections()) {
		id := strings.ReplaceAll(versionID.FindString(name), "_", "-")
		// Vectors that a restore made the catalog forget may have been live, and stay until there is a newer version to roll back to.
		spared := strings.Contains(name, "vectors") && id > standby && id < afterRestore
		if id != "" && !kept[id] && !spared && !strings.Contains(name, ":spool:") {
			left = append(left, name)
		}
	}
	return left
}

func (s *site) redisKeys(server string) []string {
	keys, err := s.servers[server].pair.master.client.Keys(s.t.Context(), "*").Result()
	must(s.t, err)
	return keys
}

func (s *site) collections() []string {
	client := milvus.New(milvus.Options{Address: s.servers["milvus"].address})
	defer client.Close()
	var names []string
	must(s.t, patiently(func() (err error) {
		names, err = client.Collections(s.t.Context())
		return err
	}))
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, strings.ReplaceAll(s.name, "-", "_")) })
}
