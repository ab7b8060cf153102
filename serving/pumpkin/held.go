package pumpkin

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"feeder/internal/kind/rule"
	"feeder/serving/fallback"
)

const (
	listsPart = "lists"
	rulesPart = "rules"

	// skew is how far apart two replicas' clocks may be.
	skew = 5 * time.Second
	// Rules that are only confirmed are saved once in saveEvery, for their age after a restart.
	saveEvery = time.Minute
)

// held is what the pumpkin answers from. Requests only load the pointers, and the locks order those who replace them.
type held struct {
	// lists and rules are nil until they have been had.
	lists atomic.Pointer[fallback.Lists]
	rules atomic.Pointer[fallback.Rules]

	listsMu, rulesMu sync.Mutex
	// rulesTag is the ETag of the rules, and is empty if they are no replica's own.
	rulesTag string
	// addedAt is when blocks were last taken from older rules.
	addedAt time.Time
	// saveAt is when the rules are next saved even if they have not changed.
	saveAt time.Time
	// listsUnsaved is the encoded lists, while saving them fails.
	listsUnsaved []byte
	// doubtedSince is when lists were first refused as too short, since any were last taken.
	doubtedSince time.Time
}

func (p *pumpkin) path(part string) string {
	return filepath.Join(p.State, "pumpkin-"+p.site+"."+part)
}

// chainLists stands in for lists that have not been had. Unless the config says otherwise, items may have authors.
func (p *pumpkin) chainLists() *fallback.Lists {
	lists := p.lists.Load()
	switch {
	case lists == nil:
		return &fallback.Lists{HasAuthors: p.Item.Author != "" || !p.described}
	case p.Item.Author != "" && !lists.HasAuthors:
		// They were made before the config named the authors, so each item's is unknown.
		lists = new(*lists)
		lists.HasAuthors = true
	}
	return lists
}

// load takes what was saved. A bad file is as good as none, and must not keep the pumpkin from forwarding.
func (p *pumpkin) load() {
	if p.described && p.Rules == "" {
		p.rules.Store(&fallback.Rules{Site: p.site})
	}
	p.loadPart(listsPart, func(encoded []byte) error {
		lists, err := p.decodeLists(encoded)
		p.lists.Store(lists)
		return err
	})
	p.loadPart(rulesPart, func(encoded []byte) error {
		rules, err := p.decodeRules(encoded)
		if err != nil {
			return err
		}
		if rules.Set != nil {
			rules = rules.Confirmed(notFuture(rules.Set.ConfirmedAt), rules.Set.Lag)
		}
		p.rules.Store(&rules)
		return nil
	})
}

func (p *pumpkin) loadPart(part string, take func([]byte) error) {
	read := os.ReadFile
	if part == rulesPart {
		read = fallback.ReadRules
	}
	encoded, err := read(p.path(part))
	if err == nil {
		err = take(encoded)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		p.log.Warn("a saved file is not used", "file", p.path(part), "error", err)
	}
}

func (p *pumpkin) save(part string, encoded []byte) error {
	write := fallback.Save
	if part == rulesPart {
		write = fallback.SaveRules
	}
	if err := write(p.path(part), encoded); err != nil {
		return fmt.Errorf("%w: %w (see: --state)", errUnsaved, err)
	}
	return nil
}

var errUnsaved = errors.New("they are in use, but would not survive a restart")

func (p *pumpkin) decodeLists(encoded []byte) (*fallback.Lists, error) {
	lists, err := fallback.DecodeLists(encoded)
	if err == nil && lists.Site != p.site {
		return nil, fmt.Errorf("the lists are those of site %q, not %q", lists.Site, p.site)
	}
	return lists, err
}

func (p *pumpkin) decodeRules(encoded []byte) (fallback.Rules, error) {
	rules, err := fallback.DecodeRules(encoded)
	switch {
	case err != nil:
	case rules.Site != p.site:
		err = fmt.Errorf("the rules are those of site %q, not %q", rules.Site, p.site)
	case rules.Set == nil && p.Rules != "":
		err = fmt.Errorf("no rules are said to apply, but this config has the pipeline %s", p.Rules)
	}
	return rules, err
}

// offerRules takes a replica's rules if they are newer than those held. Of others that
// are fresh, as the replica has not sent them before, it takes the blocks. It reports whether the rules changed.
func (p *pumpkin) offerRules(next fallback.Rules, etag string, fresh bool) (changed bool, err error) {
	p.rulesMu.Lock()
	defer p.rulesMu.Unlock()
	last := p.rules.Load()
	switch {
	case last != nil && last.Set != nil && next.Set == nil:
		return false, fmt.Errorf("no rules are said to apply, so the saved ones stay (if that is right, remove %s and restart)",
			p.path(rulesPart))
	case last == nil || last.Set == nil || newer(next.Set, last.Set) && next.Set.ConfirmedAt.After(p.addedAt):
		changed, p.rulesTag = etag == "" || etag != p.rulesTag, etag
		p.rules.Store(&next)
	case fresh:
		if set := withBlocks(last.Set, next.Set); set != nil {
			changed, p.rulesTag, p.addedAt = true, "", time.Now()
			p.rules.Store(&fallback.Rules{Site: p.site, Set: set})
		}
	}
	if changed || time.Now().After(p.saveAt) {
		p.saveAt = time.Time{}
		if err = p.save(rulesPart, p.rules.Load().Encode()); err == nil {
			p.saveAt = time.Now().Add(saveEvery)
		}
	}
	return changed, err
}

// newer reports whether next may replace last, and so lift blocks. Revisions alone cannot tell, as they start
// again when the store is wiped: a lower one wins only once it is reconciled, and was confirmed clearly later.
func newer(next, last *rule.Set) bool {
	lead := next.ConfirmedAt.Sub(last.ConfirmedAt)
	switch {
	case last.Reconciled && !next.Reconciled:
		return false
	case last.SyncedAt().Sub(next.SyncedAt()) > skew:
		return false // as from a store that was restored, and has yet to read its topic again
	case next.Revision > last.Revision:
		return lead > -skew
	case next.Revision == last.Revision:
		return lead > 0
	default:
		return next.Reconciled && lead > skew
	}
}

// withBlocks returns last and those of other's blocks that it lacks, or nil if there are none. No block is lifted.
func withBlocks(last, other *rule.Set) *rule.Set {
	var added []rule.Rule
	for r := range other.All() {
		had, found := last.Get(r.ID)
		if !r.IsTakedown() || found && (r == had || cmp.Or(r.UpdatedAt.Compare(had.UpdatedAt), cmp.Compare(r.Version, had.Version)) < 0) {
			continue
		}
		if found && had.IsTakedown() {
			r.ID = fmt.Sprintf("%s@%d.%d", r.ID, r.UpdatedAt.UnixNano(), r.Version)
		}
		added = append(added, r)
	}
	if len(added) == 0 {
		return nil
	}
	set := rule.NewSet(append(slices.Collect(last.All()), added...))
	set.Revision, set.Reconciled = last.Revision, last.Reconciled
	set.ConfirmedAt, set.Lag, set.Covers = last.ConfirmedAt, last.Lag, last.Covers
	return set
}
