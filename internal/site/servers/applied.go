package servers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"feeder/internal/config"
	"feeder/internal/site/stores"
	"feeder/internal/spec"
	"feeder/internal/store/redis/ledger"
)

const (
	appliedNote = "applied"
	// remembered is how many replaced settings, and how many replaced servers, a note keeps.
	remembered = 8
	// notesAtOnce is how many pipelines are noted side by side.
	notesAtOnce = 8
)

// started is when this process got its variables.
var started = time.Now()

// applied is a pipeline as `feeder apply` last had it.
type applied struct {
	At time.Time `json:"at"`
	// Text is the hash of the config's file.
	Text     string        `json:"text_hash"`
	Pipeline spec.Pipeline `json:"pipeline"`
	// Replaced has the settings that were applied before, and Left the servers that the site no longer uses. The latest are first.
	Replaced []spec.Pipeline `json:"replaced,omitempty"`
	Left     []spec.Server   `json:"left,omitempty"`
	// Older has the hashes of the other files that workers had at this apply or an earlier one. The latest are first.
	Older []string `json:"older_texts,omitempty"`
}

// supersedes reports whether the config's file is known to be from before the apply. A fresh copy of one is known by its hash.
func (a applied) supersedes(c *config.Config) bool {
	return c.Modified.Before(a.At) || slices.Contains(a.Older, c.TextHash())
}

// noteOlder keeps the first few files that are not the applied one.
func (a *applied) noteOlder(texts ...string) {
	for _, text := range texts {
		if text != "" && text != a.Text && len(a.Older) < remembered && !slices.Contains(a.Older, text) {
			a.Older = append(a.Older, text)
		}
	}
}

// NoteApplied makes this config the site's, for the runs that no command starts.
func (s Site) NoteApplied(ctx context.Context, notes stores.Notes) error {
	asking, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	reports, _ := s.reports(asking) // the command need not reach the ledger
	var noting errgroup.Group
	noting.SetLimit(notesAtOnce)
	for _, name := range s.Config.Names() {
		noting.Go(func() error { return s.noteApplied(ctx, notes, name, reports) })
	}
	return noting.Wait()
}

func (s Site) noteApplied(ctx context.Context, notes stores.Notes, name string, reports map[string]ledger.Worker) error {
	p, err := s.Config.Given(name)
	if err != nil {
		return err
	}
	var last applied
	if err := notes.Read(ctx, name, appliedNote, &last); err != nil {
		return err
	}
	// A local store would have to be started to be asked.
	p.Servers = s.Addresses(p)
	if s.Config.LocalService(p.Target.Connection) == "" {
		p.Servers = s.Identify(ctx, p)
	}
	next := applied{At: time.Now().UTC(), Text: s.Config.TextHash(), Pipeline: p}
	for _, earlier := range slices.Concat([]spec.Pipeline{last.Pipeline}, last.Replaced) {
		if earlier.Name != "" && len(next.Replaced) < remembered && len(compareWritten(p, earlier)) > 0 {
			next.Replaced = append(next.Replaced, earlier)
		}
	}
	var inUse []spec.Server
	for _, worker := range reports {
		if isLive(worker) {
			inUse = append(inUse, worker.Config.Pipelines[name].Servers...)
			next.noteOlder(worker.Config.Text)
		}
	}
	next.noteOlder(last.Older...)
	next.Left = left(p.Servers, inUse, slices.Concat(last.Pipeline.Servers, last.Left))
	return notes.Write(ctx, name, appliedNote, next)
}

// left returns those of the workers' servers, and of the earlier ones, that are not the present ones.
func left(present, inUse, earlier []spec.Server) (found []spec.Server) {
	var judged []spec.Server
	// The workers come first, since their ids are fresh.
	for _, server := range slices.Concat(inUse, earlier) {
		now, has := inRole(present, server.Role)
		if !has || now.Address == server.Address || hasAddress(judged, server) {
			continue
		}
		judged = append(judged, server)
		if Differ(now, server) && len(found) < remembered {
			found = append(found, server)
		}
	}
	return found
}

// A standing is how a worker's pipeline relates to the applied one.
type standing struct {
	// differs says how, and is empty if the two are known to be the same.
	differs string
	// outdated says that the worker's is known to be the older one.
	outdated bool
}

// standingOf never takes the applied file for an older one: that differs only by its variables, or by the version of Feeder.
func (s Site) standingOf(a applied, differences spec.Differences) standing {
	if len(differences) == 0 {
		return standing{}
	}
	found := standing{differs: differences.Describe("in the applied config", "on the worker")}
	if a.Text == s.Config.TextHash() {
		return found
	}
	found.outdated = a.supersedes(s.Config) || slices.ContainsFunc(a.Replaced, func(earlier spec.Pipeline) bool {
		differences, err := s.differences(earlier)
		return err == nil && len(differences) == 0
	})
	return found
}

// differences leaves out the variables that were not set when p was applied.
func (s Site) differences(p spec.Pipeline) (spec.Differences, error) {
	lacking := s.Config
	if len(p.Unset) > 0 {
		var err error
		if lacking, err = s.Config.Lacking(p); err != nil {
			return nil, err
		}
	}
	own, err := lacking.Given(p.Name)
	if err != nil {
		return nil, err
	}
	return compareWritten(p, own), nil
}

func (s Site) serversStanding(ctx context.Context, a applied, p spec.Pipeline) (found standing) {
	older := a.supersedes(s.Config)
	if a.Text == s.Config.TextHash() {
		older = started.Before(a.At)
	}
	for _, server := range a.Pipeline.Servers {
		if server.Role == spec.TopicRole {
			continue // no step reads data from Kafka
		}
		err := s.Reach(ctx, p, server, false)
		if err == nil {
			continue
		}
		own := spec.Server{Role: server.Role, Address: s.Config.Address(p, server.Role)}
		found.differs = fmt.Sprintf("the %s is %s in the applied config, and %s on the worker", server.Role, server.Address, own.Address)
		// Other ids prove nothing if the server has got new ones since, as in a restart.
		_, mismatch := errors.AsType[*MismatchError](err)
		another := mismatch && len(server.IDs) > 0 && s.idsLasted(ctx, p, server.Role, a.At)
		if found.outdated = mismatch && hasAddress(a.Left, own) || another && older; found.outdated {
			break
		}
	}
	return found
}

func inRole(all []spec.Server, role spec.Role) (_ spec.Server, found bool) {
	for _, server := range all {
		if server.Role == role {
			return server, true
		}
	}
	return spec.Server{}, false
}

func hasAddress(all []spec.Server, like spec.Server) bool {
	return slices.ContainsFunc(all, func(server spec.Server) bool { return server.Role == like.Role && server.Address == like.Address })
}
