package catalog

import (
	"slices"
	"time"

	"feeder/internal/fault"
)

// Catalog lists a dataset's versions. Every change may be repeated: a retry
// recognises its own success. A change that fails leaves the catalog as it was.
type Catalog struct {
	// Generation rises with every switch of the live version.
	Generation int64 `json:"generation"`
	// Turn is the highest fencing token that has made a change.
	Turn FencingToken `json:"turn"`
	// Paused is set by a rollback. It holds every candidate until one is approved.
	Paused bool `json:"paused,omitempty"`
	// Versions are in the order in which they were begun, newest first.
	Versions []Version `json:"versions"`
	// Pending is the latest publish, while it may still be switched back.
	Pending *Switch `json:"pending,omitempty"`
	// Unconfirmed is who made the latest publish or rollback, until readers have been seen to get its version.
	Unconfirmed *Author `json:"unconfirmed,omitempty"`
	// RolledBackBy names the request that made the latest switch, if that was a rollback.
	RolledBackBy string     `json:"rolled_back_by,omitempty"`
	Increments   Increments `json:"increments,omitzero"`
}

// Switch is what it takes to undo a publish.
type Switch struct {
	Turn      FencingToken `json:"turn"`
	From      string       `json:"from,omitempty"`
	WasPaused bool         `json:"was_paused,omitempty"`
}

// Author is the run that makes a switch. Run holds the lease, if the switch needs one.
type Author struct {
	Workflow string `json:"workflow_id"`
	Run      string `json:"run_id"`
}

// Find returns the version with the given id, or nil.
func (c *Catalog) Find(id string) *Version {
	return c.first(func(v Version) bool { return v.ID == id })
}

// Newest returns the newest version in the given state, or nil.
func (c *Catalog) Newest(state State) *Version {
	return c.first(func(v Version) bool { return v.State == state })
}

// Previous returns the version that a plain rollback returns to, or nil. A repeat
// of the live version is passed over, as going back to it would change nothing.
func (c *Catalog) Previous() *Version {
	live := c.Newest(Live)
	return c.first(func(v Version) bool {
		return v.State == Standby && (live == nil || !v.repeats(*live))
	})
}

func (c *Catalog) first(match func(Version) bool) *Version {
	if i := slices.IndexFunc(c.Versions, match); i >= 0 {
		return &c.Versions[i]
	}
	return nil
}

func (c *Catalog) retire(match func(Version) bool) {
	for i, v := range c.Versions {
		if match(v) {
			c.Versions[i].State = Retired
		}
	}
}

// admit refuses a run that a switch or a later run has overtaken.
func (c *Catalog) admit(base int64, token FencingToken) error {
	switch {
	case base != c.Generation && c.RolledBackBy != "":
		return fault.Superseded.Errorf("a rollback overtook this run")
	case base != c.Generation:
		return fault.Superseded.Errorf("the live version changed after this run started")
	case token < c.Turn:
		return fault.Superseded.Errorf("a later run has taken over")
	}
	return nil
}

// Candidate returns a version that the holder of token may still work on.
func (c *Catalog) Candidate(id string, token FencingToken) (*Version, error) {
	v := c.Find(id)
	if v == nil || !v.State.isCandidate() {
		return nil, fault.Superseded.Errorf("version %s is no longer a candidate: a rollback or another run got there first", id)
	}
	return v, c.admit(v.Base, token)
}

// Begin adds v as a loading candidate, or hands an unfinished one of that id to v's token.
// It retires what earlier holders left unfinished, and leaves a held version alone.
func (c *Catalog) Begin(v Version) error {
	if err := c.admit(v.Base, v.Turn); err != nil {
		return err
	}
	switch known := c.Find(v.ID); {
	case known == nil:
		if err := c.admitBoundary(v.Realtime); err != nil {
			return err
		}
		v.State = Loading
		c.Versions = slices.Insert(c.Versions, 0, v)
	case known.State == Loading:
		known.Turn = v.Turn
	default:
		return fault.Superseded.Errorf("version %s is %s and cannot be loaded again", v.ID, known.State)
	}
	c.Turn = v.Turn
	c.retire(func(other Version) bool {
		return other.Turn < v.Turn && (other.State == Loading || other.State == Ready)
	})
	return nil
}

// Record notes a candidate's checks, which make it ready or held. It replaces any other held version.
func (c *Catalog) Record(id string, token FencingToken, review Review) error {
	v, err := c.Candidate(id, token)
	if err != nil {
		return err
	}
	c.retire(func(other Version) bool { return other.State == Held })
	v.Review, v.State = review, Ready
	if len(review.Failed) > 0 {
		v.State = Held
	}
	return nil
}

// Commit asks for a candidate to go live.
type Commit struct {
	Version string       `json:"version"`
	Turn    FencingToken `json:"turn"`
	// Approved lets a held version through, and ends the pause after a rollback.
	Approved bool   `json:"approved,omitempty"`
	By       Author `json:"by,omitzero"`
}

// Commit makes a checked candidate live, if the generation is still the one it was checked against.
func (c *Catalog) Commit(req Commit, now time.Time) error {
	live := c.Newest(Live)
	if live != nil && live.ID == req.Version && c.Turn == req.Turn && c.RolledBackBy == "" {
		return nil
	}
	v, err := c.Candidate(req.Version, req.Turn)
	if err != nil {
		return err
	}
	if v.State == Loading || !req.Approved && (v.State == Held || c.Paused) {
		return fault.Refused.Errorf("version %s has not passed its checks", v.ID)
	}
	c.Pending = c.undoing(req.Turn)
	if live != nil {
		c.retire(func(old Version) bool { return old.State == Withdrawn && !old.Confirmed && old.ID != c.Pending.From })
		live.State = Withdrawn
		if live.Confirmed {
			live.State = Standby
		}
	}
	v.State, v.PublishedAt = Live, now
	c.Turn, c.Paused = req.Turn, false
	c.switched("", req.By)
	return nil
}

// undoing returns what would undo a publish. One that replaces an unconfirmed publish is undone together with that.
func (c *Catalog) undoing(token FencingToken) *Switch {
	if c.MaySwitchBack() {
		return &Switch{Turn: token, From: c.Pending.From, WasPaused: c.Pending.WasPaused}
	}
	undo := &Switch{Turn: token, WasPaused: c.Paused}
	if live := c.Newest(Live); live != nil {
		undo.From = live.ID
	}
	return undo
}

// MaySwitchBack reports whether the live version is an unconfirmed publish, which a later run may undo.
func (c *Catalog) MaySwitchBack() bool { return c.Pending != nil && c.Unconfirmed != nil }

// switched starts a new generation. What was checked against the old one is void.
func (c *Catalog) switched(rollback string, by Author) {
	c.Generation++
	c.RolledBackBy, c.Unconfirmed = rollback, nil
	if by != (Author{}) {
		c.Unconfirmed = &by
	}
	c.retire(func(v Version) bool { return v.State.isCandidate() })
}

// Discard retires a candidate, unless a later holder has taken it over. If the version is an unconfirmed
// publish of the given token's holder or an earlier one, and no later one has built on it,
// the version before it becomes live again.
func (c *Catalog) Discard(id string, token FencingToken) {
	own := c.Pending != nil && c.Pending.Turn == token && c.Turn == token
	inherited := c.MaySwitchBack() && c.Turn < token
	switch v := c.Find(id); {
	case v == nil:
	case v.State.isCandidate() && v.Turn <= token:
		v.State = Retired
	case v.State == Live && (own || inherited):
		v.State = Retired
		if before := c.Find(c.Pending.From); before != nil {
			before.State = Live
		}
		c.Paused, c.Pending = c.Pending.WasPaused, nil
		c.switched("", Author{})
	}
}

// Settle makes a confirmed publish final. Of the earlier versions it keeps the newest
// few that differ, so a repeat never pushes out the one to roll back to.
func (c *Catalog) Settle(id string, keep int) error {
	live := c.Newest(Live)
	if live == nil || live.ID != id {
		return fault.Superseded.Errorf("version %s is no longer live: a rollback or another run replaced it", id)
	}
	live.Confirmed, c.Unconfirmed = true, nil
	if c.Pending == nil {
		return nil
	}
	c.Pending = nil
	kept := []Version{*live}
	c.retire(func(v Version) bool {
		if v.State == Standby && len(kept) <= keep && !slices.ContainsFunc(kept, v.repeats) {
			kept = append(kept, v)
			return false
		}
		return v.State == Standby || v.State == Withdrawn
	})
	return nil
}

// Rollback asks for a version that was live before to be live again.
type Rollback struct {
	To string `json:"to"`
	// Generation is the one that the operator's request saw.
	Generation int64 `json:"generation"`
	// From is the version that was live then, if known. A restored store goes through the same generations again.
	From string `json:"from,omitempty"`
	// Request is unique to the request and the same on a retry.
	Request string `json:"request"`
	By      Author `json:"by,omitzero"`
	// Again lets To be the live version, which then counts as published at that time. It accepts what a restored store serves.
	Again time.Time `json:"again,omitzero"`
}

// overtaken reports whether the live version has changed since the request was made.
func (r Rollback) overtaken(c *Catalog) bool {
	live := c.Newest(Live)
	replaced := r.From != "" && live != nil && live.ID != r.From
	return r.Generation != c.Generation || replaced
}

// Rollback switches to an earlier version, withdraws those after it, and pauses publishing.
// It takes no token, so it waits for no run.
func (c *Catalog) Rollback(req Rollback) error {
	if req.Request == "" {
		return fault.Refused.Errorf("a rollback needs a request id")
	}
	if c.RolledBackBy == req.Request {
		return nil
	}
	if req.overtaken(c) {
		return fault.Superseded.Errorf("the live version changed after the rollback was asked for; look again before repeating it")
	}
	to := c.Find(req.To)
	if to != nil && to.State == Live && !req.Again.IsZero() {
		to.PublishedAt = c.SwitchTime(req.Again)
	} else if to == nil || to.State != Standby && to.State != Withdrawn {
		return fault.Refused.Errorf("version %s is not kept for a rollback", req.To)
	}
	passed := Withdrawn
	for i := range c.Versions {
		if v := &c.Versions[i]; v == to {
			v.State, passed = Live, Standby
		} else if v.State == Live || v.State == Standby {
			v.State = passed
		}
	}
	c.Paused, c.Pending = true, nil
	c.switched(req.Request, req.By)
	return nil
}

// Forget removes a retired version, once its data is gone.
func (c *Catalog) Forget(id string) {
	c.Versions = slices.DeleteFunc(c.Versions, func(v Version) bool { return v.ID == id && v.State == Retired })
}
