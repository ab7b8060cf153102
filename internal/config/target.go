package config

import (
	"fmt"
	"slices"
	"strings"

	"feeder/internal/spec"
)

func (d *draft) readTarget(v value) {
	d.targetAt = v.problem(v.at, "")
	sound := v.r.sound(func() {
		v.fields(keys{
			"name":       set(&d.spec.Target.Name, value.text),
			"connection": set(&d.spec.Target.Connection, value.text),
		})
	})
	if !sound {
		d.targetAt = Problem{}
	}
}

// checkTargets reports targets without a connection, and those that two pipelines would overwrite in turn.
func (c *Config) checkTargets(r *reader) {
	owners := map[spec.Target]string{}
	for _, p := range c.pipelines {
		if p.targetAt == (Problem{}) {
			continue
		}
		target := p.spec.Target
		mistake := c.mismatch(target.Connection, kinds()[p.spec.Kind].target)
		if mistake == "" {
			target.Connection = c.place(target.Connection)
			if owner, taken := owners[target]; taken {
				mistake = fmt.Sprintf("pipeline %s publishes to %s too: give one of them another `target: {name: ...}`", owner, quote(target.Name))
			} else {
				owners[target] = p.spec.Name
			}
		}
		if mistake != "" {
			r.problems = append(r.problems, p.targetAt.saying(mistake))
		}
	}
}

// place is equal for two connections that are written to reach the same database.
func (c *Config) place(name string) string {
	conn := c.connections[name]
	sorted := func(addresses []string) string { return strings.Join(slices.Sorted(slices.Values(addresses)), ",") }
	switch {
	case conn.sound && conn.service == redisService:
		return fmt.Sprintf("redis %s/%s/%d", sorted(conn.redis.Addresses), conn.redis.Sentinel.Master, conn.redis.DB)
	case conn.sound && conn.service == elasticsearchService:
		return "elasticsearch " + sorted(conn.elasticsearch.Addresses)
	}
	return name
}

// readLedger leaves Ledger empty after a mistake, so that the default is not checked in its place.
func (c *Config) readLedger(v value) {
	c.Ledger = ""
	set(&c.Ledger, value.text)(v)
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
