package config

import (
	"cmp"
	"fmt"
	"slices"

	"feeder/internal/spec"
)

func (d *draft) readTarget(v value) {
	d.targetAt = v.problem(v.at, "")
	if !v.into(&d.spec.Target) {
		d.targetAt = Problem{}
	}
}

// chooseCatalogs fills in the default, which depends on settings that may follow the pipelines.
func (c *Config) chooseCatalogs() {
	fallback := c.Ledger
	if _, ok := c.connections[string(redisService)]; ok {
		fallback = string(redisService)
	}
	for i := range c.pipelines {
		if p := &c.pipelines[i].spec; p.Kind == spec.Vectors {
			p.Target.Catalog = cmp.Or(p.Target.Catalog, fallback)
		}
	}
}

// claim is a name in a database. Each kind has names of its own there.
type claim struct {
	kind        spec.Kind
	place, name string
}

// checkTargets reports targets without a connection, and those that two pipelines would overwrite in turn.
func (c *Config) checkTargets(r *reader) {
	claims := map[claim]string{}
	for _, p := range c.pipelines {
		if p.targetAt == (Problem{}) {
			continue
		}
		var rival string
		use := func(connection string, want service, clash string) {
			if mistake := c.mismatch(connection, want); mistake != "" {
				r.problems = append(r.problems, p.targetAt.saying(mistake))
				return
			}
			wanted := claim{p.spec.Kind, c.place(connection), p.spec.Target.Name}
			if owner, taken := claims[wanted]; !taken {
				claims[wanted] = p.spec.Name
			} else if owner != rival {
				rival = owner
				mistake := fmt.Sprintf("pipeline %s %s %s too: give one of them another `target: {name: ...}`", owner, clash, quote(wanted.name))
				r.problems = append(r.problems, p.targetAt.saying(mistake))
			}
		}
		use(p.spec.Target.Connection, c.targetService(p.spec), "publishes to")
		// checkLedger reports a ledger that is no Redis.
		if catalog := p.spec.Target.Catalog; catalog != "" && (catalog != c.Ledger || c.mismatch(catalog, redisService) == "") {
			use(catalog, redisService, "has the same catalog, and is named")
		}
	}
}

// targetService returns the kind of connection that p's target must be.
func (c *Config) targetService(p spec.Pipeline) service {
	if named := c.connections[p.Target.Connection].service; slices.Contains(connectionKinds[named].takes, p.Kind) {
		return named
	}
	return kinds[p.Kind].target
}

// place is equal for two connections that are written to reach the same database.
func (c *Config) place(name string) string {
	if conn := c.connections[name]; conn.sound {
		return conn.address()
	}
	return name
}

// readLedger leaves Ledger empty after a mistake, so that the default is not checked in its place.
func (c *Config) readLedger(v value) {
	c.Ledger = ""
	v.into(&c.Ledger)
}

func (c *Config) checkLedger(top found) {
	mistake := c.mismatch(c.Ledger, redisService)
	if mistake == "" || c.Ledger == "" {
		return
	}
	if v, ok := top["ledger"]; ok {
		v.fail("%s", mistake)
		return
	}
	// A pipeline that publishes to the same connection reports it already.
	elsewhere := func(p pipeline) bool { return p.targetAt != Problem{} && p.spec.Target.Connection != c.Ledger }
	if slices.ContainsFunc(c.pipelines, elsewhere) {
		top["connections"].fail("the ledger needs a connection named %q: add one, or choose another with `ledger: NAME`", c.Ledger)
	}
}
