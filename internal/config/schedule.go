package config

import (
	"slices"
	"strings"

	"feeder/internal/config/crontab"
	"feeder/internal/spec"
)

func (v value) cron(line string) string {
	if _, err := crontab.Parse(line); err != nil {
		v.fail("%v", err)
	}
	return strings.Join(strings.Fields(line), " ")
}

// linkFollowers tells each pipeline which others run after it.
func (c *Config) linkFollowers() {
	for _, p := range c.pipelines {
		follower := spec.Follower{Name: p.spec.Name, Kind: p.spec.Kind}
		for _, v := range p.after {
			name, ok := v.text()
			switch leader := c.named(name); {
			case !ok:
			case leader == nil:
				v.fail("there is no pipeline %s (%s)", quote(name), suggest(name, c.Names()))
			case c.leadsTo(follower.Name, name):
				v.fail("these runs would never end: %s would start %s again", quote(follower.Name), quote(name))
			case !slices.Contains(leader.spec.Followers, follower):
				leader.spec.Followers = append(leader.spec.Followers, follower)
			}
		}
	}
}

// leadsTo reports whether a run of one pipeline is, or is in the end followed by, a run of another.
func (c *Config) leadsTo(from, to string) bool {
	return from == to || slices.ContainsFunc(c.named(from).spec.Followers,
		func(f spec.Follower) bool { return c.leadsTo(f.Name, to) })
}
