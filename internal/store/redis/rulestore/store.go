// Package rulestore keeps editorial rules in Redis: it decodes them, orders their changes, reconciles
// them with snapshots and reads them for serving. It alone knows their key layout, which
// docs/reference/rules.md describes.
package rulestore

import (
	"cmp"
	"context"
	_ "embed" // for the scripts
	"encoding/json"
	"fmt"
	"net/url"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/tidwall/gjson"

	"feeder/internal/fault"
	"feeder/internal/kind/rule"
	"feeder/internal/run/checks"
	"feeder/internal/store/redis/redisargs"
	"feeder/internal/store/redis/redisclient"
	"feeder/internal/store/redis/redisfault"
	"feeder/internal/store/redis/rediskey"
)

// Store is one pipeline's rules in Redis. It is safe for concurrent use, and every method may be repeated.
type Store struct {
	client redisclient.Client
	name   string
	keys   []string
	// timeout, unless 0, bounds the wait for each page of changes.
	timeout time.Duration
}

// The places in Store.keys of those that are used outside scripts.
const (
	metaKey = 0
	heldKey = 4
)

// New returns the store of a name. It makes no call.
func New(client redisclient.Client, site, name string) *Store {
	s := &Store{client: client, name: name}
	for _, key := range []string{"meta", "rules", "changes", "offsets", "held", "staged", "purged"} {
		// The braces put all the keys in one cluster slot, so that a script can span them.
		s.keys = append(s.keys, rediskey.Join(site, "rules")+":{"+url.QueryEscape(name)+"}:"+key)
	}
	return s
}

//go:embed open.lua
var openLua string

func script(body string) *redis.Script { return redis.NewScript(redisargs.Unpack + openLua + body) }

func (s *Store) run(ctx context.Context, script *redis.Script, args ...any) *redis.Cmd {
	return script.Run(ctx, s.client, s.keys, redisargs.Packed(args))
}

func (s *Store) failed(doing string, err error) error {
	switch {
	case err == nil:
		return nil
	case redis.HasErrorPrefix(err, "RULES_FORMAT"):
		return fault.Refused.Errorf("the rules of %s are stored in a newer format; upgrade this program", s.name)
	case redis.HasErrorPrefix(err, "RULES_FENCED"):
		return fault.Superseded.Errorf("%s: a later run has taken over reconciling", s.name)
	case redis.HasErrorPrefix(err, "RULES_INTERRUPTED"):
		return fmt.Errorf("%s: Redis lost its data, or another attempt began, during this reconcile; run it again", s.name)
	}
	return fmt.Errorf("%s of %s in Redis: %w", doing, s.name, redisfault.Classify(err))
}

// AwaitReplicas waits until a failover would keep what has been written.
func (s *Store) AwaitReplicas(ctx context.Context) error {
	return s.failed("replicate the rules", s.client.AwaitReplicas(ctx, s.keys[metaKey]))
}

// meta is the hash that describes a store. It is empty for one that was never written, or was wiped.
type meta map[string]string

func metaOf(reply any) meta {
	pairs, _ := reply.([]any)
	m := make(meta, len(pairs)/2)
	for i := 0; i+1 < len(pairs); i += 2 {
		name, _ := pairs[i].(string)
		m[name], _ = pairs[i+1].(string)
	}
	return m
}

func (m meta) number(field string) int64 { return number(m[field]) }

// document returns nil for a field that is not set.
func document[T any](m meta, field string) (*T, error) {
	if m[field] == "" {
		return nil, nil
	}
	value := new(T)
	if err := json.Unmarshal([]byte(m[field]), value); err != nil {
		return nil, fault.Corrupt.Errorf("the rules' %q record is damaged in Redis: %w", field, err)
	}
	return value, nil
}

// State sums up a store.
type State struct {
	// Revision rises with every rule that changes. It starts again if Redis is wiped.
	Revision   int64     `json:"revision"`
	Rules      int64     `json:"rules"`
	Tombstones int64     `json:"tombstones"`
	ChangedAt  time.Time `json:"changed_at,omitzero"`
	// Reconciled reports on the last snapshot that was applied. It is nil if there is none, as after Redis was wiped.
	Reconciled *Report `json:"reconciled,omitempty"`
	Held       *Held   `json:"held,omitempty"`
	// Covers is as in a rule.Set.
	Covers time.Time `json:"-"`
}

// Held is a snapshot that waits for an operator.
type Held struct {
	ID     string          `json:"id"`
	Failed checks.Findings `json:"failed"`
}

var readState = script(`return {meta(), intact() and redis.call('HLEN', RULES) or 0}`)

// readMeta also returns how many entries the store has.
func (s *Store) readMeta(ctx context.Context, doing string) (_ meta, entries int64, _ error) {
	reply, err := s.run(ctx, readState).Slice()
	if err != nil {
		return nil, 0, s.failed(doing, err)
	}
	entries, _ = reply[1].(int64)
	return metaOf(reply[0]), entries, nil
}

// State takes one call, whatever the number of rules.
func (s *Store) State(ctx context.Context) (State, error) {
	m, entries, err := s.readMeta(ctx, "read the state")
	if err != nil {
		return State{}, err
	}
	state := State{Revision: m.number("revision"), Rules: entries - m.number("tombstones"), Tombstones: m.number("tombstones")}
	if at := m.number("changed_at"); at != 0 {
		state.ChangedAt = time.UnixMilli(at).UTC()
	}
	state.Covers = m.covers()
	if state.Reconciled, err = document[Report](m, "report"); err != nil {
		return State{}, err
	}
	state.Held, err = document[Held](m, "held")
	return state, err
}

var readRules = script(`
if not intact() then return {'0'} end
local reply = {redis.call('HGET', META, 'revision') or '0'}
for i, id in ipairs(ARGV) do reply[i + 1] = redis.call('HGET', RULES, id) or '' end
return reply`)

// Get returns, as of one moment, a rule for each id, or nil where it is absent or deleted.
// Unlike a Set, it shows the members of a group that is not complete.
func (s *Store) Get(ctx context.Context, ids []string) (revision int64, rules []*rule.Rule, err error) {
	args := make([]any, len(ids))
	for i, id := range ids {
		args[i] = id
	}
	reply, err := s.run(ctx, readRules, args...).StringSlice()
	if err != nil {
		return 0, nil, s.failed("read the rules", err)
	}
	rules = make([]*rule.Rule, len(ids))
	for i, value := range reply[1:] {
		if rules[i], err = entryOf(value).rule(ids[i]); err != nil {
			return 0, nil, err
		}
	}
	return number(reply[0]), rules, nil
}

const pageEntries = 1000

var readChanges = script(`
if not intact() then return {{}, {}, {}, '0', 0, millis()} end
local ids = redis.call('ZRANGEBYSCORE', CHANGES, '(' .. ARGV[1], '+inf', 'LIMIT', 0, ARGV[2])
local entries, last = {}, ARGV[1]
if #ids > 0 then entries, last = redis.call('HMGET', RULES, unpack(ids)), text(tonumber(redis.call('ZSCORE', CHANGES, ids[#ids]))) end
return {meta(), ids, entries, last, redis.call('HLEN', RULES), millis()}`)

// delta is the entries that have changed since some revision, as of the moment that meta describes.
type delta struct {
	meta    meta
	entries map[string]entry
	// stored is how many entries the store has in all.
	stored int
	// now is Redis's time, in epoch milliseconds.
	now int64
}

// lag is how long ago the store was last known to have all of its topic. Both times are by Redis's clock.
func (d delta) lag() time.Duration {
	if d.meta["topic"] == "" {
		return 0
	}
	complete := number(cmp.Or(d.meta["stopped"], d.meta["caught_up"]))
	return time.Duration(max(d.now-complete, 0)) * time.Millisecond
}

// covers is the time up to which a store without a topic has its source's rules. It is zero if there is a topic, or no snapshot yet.
// A snapshot with an invalid record that may be a takedown does not count.
func (m meta) covers() time.Time {
	if m["topic"] != "" {
		return time.Time{}
	}
	times := gjson.GetMany(cmp.Or(m["whole"], m["report"]), "as_of", "pulled_at", "at")
	return cmp.Or(times[0].Time(), times[1].Time(), times[2].Time())
}

// digestOf is the digest of a store that has these entries.
func digestOf(entries map[string]entry) (digest int64) {
	for _, e := range entries {
		digest = reweigh(digest, 0, e.weight())
	}
	return digest
}

// since reads in pages. An entry that changes meanwhile moves to the end and is read again,
// so with the last page all are as they were at one moment, between two scripts.
//
// A failover between two pages may reuse revisions that have been read, so a read of everything is
// made once more if it does not add up. A read of less is checked by its caller.
func (s *Store) since(ctx context.Context, revision int64) (delta, error) {
	d, err := s.collect(ctx, revision)
	if err == nil && revision == 0 && digestOf(d.entries) != d.meta.number("digest") {
		return s.collect(ctx, revision)
	}
	return d, err
}

func (s *Store) collect(ctx context.Context, revision int64) (delta, error) {
	entries := map[string]entry{}
	d, err := s.scan(ctx, revision, func(page []keyed) error {
		for _, k := range page {
			entries[k.ID] = k.Entry
		}
		return nil
	})
	d.entries = entries
	return d, err
}

// scan hands each page of changes to take, and returns a delta without entries.
func (s *Store) scan(ctx context.Context, revision int64, take func(page []keyed) error) (delta, error) {
	var last meta
	for after := revision; ; {
		d, page, next, err := s.page(ctx, after)
		if err != nil {
			return delta{}, err
		}
		if last != nil && (d.meta["epoch"] != last["epoch"] || d.meta.number("revision") < last.number("revision")) {
			return delta{}, s.errLost()
		}
		if err := take(page); err != nil || len(page) < pageEntries {
			return d, err
		}
		last, after = d.meta, next
	}
}

// page returns the first changes after a revision, and the revision of the last of them. The delta has no entries.
func (s *Store) page(ctx context.Context, after int64) (_ delta, page []keyed, next int64, _ error) {
	if s.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, s.timeout)
		defer cancel()
	}
	reply, err := s.run(ctx, readChanges, after, pageEntries).Slice()
	if err != nil {
		return delta{}, nil, 0, s.failed("read the rules", err)
	}
	ids, _ := reply[1].([]any)
	values, _ := reply[2].([]any)
	last, _ := reply[3].(string)
	stored, _ := reply[4].(int64)
	now, _ := reply[5].(string)
	page = make([]keyed, len(ids))
	for i := range ids {
		id, _ := ids[i].(string)
		page[i] = keyed{id, entryOf(values[i])}
	}
	return delta{meta: metaOf(reply[0]), stored: int(stored), now: number(now)}, page, number(last), nil
}

func (s *Store) errLost() error {
	return fmt.Errorf("%s: Redis lost its data while the rules were being read", s.name)
}
