// Package servers tells whether two processes reach the same servers for a pipeline.
//
// Addresses alone cannot tell. A worker may reach a server through a proxy, or by a name
// that only its own network knows, and 127.0.0.1 is another server on each machine.
package servers

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"regexp"
	"slices"
	"sync"

	"feeder/internal/config"
	"feeder/internal/site/stores"
	"feeder/internal/spec"
)

// Site is a config and the stores on its connections.
type Site struct {
	Config *config.Config
	Stores *stores.Stores
}

// Host returns this machine's name.
var Host = sync.OnceValue(func() string {
	name, _ := os.Hostname() // without one, all such machines count as one
	return name
})

// Addresses returns p's servers without asking them anything. It leaves out those that an unset variable hides.
func (s Site) Addresses(p spec.Pipeline) []spec.Server {
	var all []spec.Server
	for _, role := range []spec.Role{spec.LedgerRole, spec.TargetRole, spec.CatalogRole, spec.SourceRole, spec.EventsRole, spec.TopicRole} {
		if address := s.Config.Address(p, role); address != "" {
			all = append(all, spec.Server{Role: role, Address: address, From: Host()})
		}
	}
	return all
}

// Identify returns p's servers, each with its ids if it gives them in good time.
func (s Site) Identify(ctx context.Context, p spec.Pipeline) []spec.Server {
	all := s.Addresses(p)
	var asking sync.WaitGroup
	for i := range all {
		// A server that does not answer is known by its address alone.
		asking.Go(func() { all[i].IDs, _ = s.ids(ctx, p, all[i].Role) })
	}
	asking.Wait()
	return all
}

// MismatchError says that this process does not reach a server that another one named.
type MismatchError struct {
	Wanted spec.Server
	// Own is this process's address for the role. It is empty if its config has none.
	Own string
}

func (e *MismatchError) Error() string {
	text := fmt.Sprintf("the run's %s is %s, and the worker's is %s", e.Wanted.Role, e.Wanted.Address, cmp.Or(e.Own, "not in its config"))
	switch {
	case e.Own == e.Wanted.Address:
		return fmt.Sprintf("%s, which is another server from %s than it was from %s", text, Host(), e.Wanted.From)
	case e.Own != "" && e.Wanted.Role.IsStore() && len(e.Wanted.IDs) == 0:
		return text + "; the first did not answer, so they are not known to be one server"
	}
	return text
}

var loopback = regexp.MustCompile(`\b(local|localhost|127(\.\d+){3})\b|\[::1\]`)

// Reach returns a *MismatchError unless this process reaches the server that another one named for p.
//
// A server's ids can change, as in a restart or a failover. So an equal address on another machine is
// only doubted while the ids are fresh, or where it names the machine itself.
func (s Site) Reach(ctx context.Context, p spec.Pipeline, wanted spec.Server, fresh bool) error {
	own := s.Config.Address(p, wanted.Role)
	sameAddress := own == wanted.Address
	doubted := wanted.From != Host() && len(wanted.IDs) > 0 && (fresh || loopback.MatchString(own))
	if sameAddress && !doubted {
		return nil
	}
	if own == "" || len(wanted.IDs) == 0 {
		return &MismatchError{Wanted: wanted, Own: own}
	}
	ids, err := s.ids(ctx, p, wanted.Role)
	switch {
	case overlap(ids, wanted.IDs), sameAddress && len(ids) == 0:
		return nil
	case err != nil:
		return fmt.Errorf("ask whether %s is the run's %s, %s: %w", own, wanted.Role, wanted.Address, err)
	}
	return &MismatchError{Wanted: wanted, Own: own}
}

// Differ reports whether two servers in one role are known to be different ones.
func Differ(a, b spec.Server) bool {
	sameAddress, sameHost := a.Address == b.Address, a.From == b.From
	switch {
	case sameAddress && sameHost:
		return false
	case !a.Role.IsStore():
		// These give no ids, and another machine may know them by another name.
		return sameHost
	}
	return len(a.IDs) > 0 && len(b.IDs) > 0 && !overlap(a.IDs, b.IDs)
}

func overlap(a, b []string) bool {
	return slices.ContainsFunc(a, func(id string) bool { return slices.Contains(b, id) })
}
