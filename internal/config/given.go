package config

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"strings"

	"feeder/internal/spec"
)

// A hole is the place of a variable that is not set.
type hole struct {
	// setting is its path, and text is its value with a mark for each such variable.
	setting, variable string
	text              Secret
}

// Given returns as much of a pipeline as this process knows. Its Unset says what is missing: if that is empty, it is the whole pipeline.
func (c *Config) Given(name string) (spec.Pipeline, error) {
	p, err := c.Outline(name)
	if err != nil {
		return p, err
	}
	for _, problem := range c.named(name).unset.sorted() {
		if p.Unset == nil {
			p.Unset = map[string]spec.Unset{}
		}
		h := c.holes[problem]
		setting := strings.TrimPrefix(h.setting, "pipelines."+name+".")
		p.Unset[setting] = spec.Unset{
			Variables: append(p.Unset[setting].Variables, h.variable),
			Text:      shortHash(h.text.Reveal()),
		}
	}
	return p, nil
}

// Lacking returns the config as a process would read it that lacks the variables which p lacks.
func (c *Config) Lacking(p spec.Pipeline) (*Config, error) {
	variables := maps.Clone(c.variables)
	for _, unset := range p.Unset {
		for _, name := range unset.Variables {
			delete(variables, name)
		}
	}
	return Parse(c.Path, []byte(c.text.Reveal()), func(name string) (string, bool) {
		value, isSet := variables[name]
		return value.Reveal(), isSet
	})
}

// Edited reports whether the file can be read, and has changed since this config was read from it.
func (c *Config) Edited() bool {
	now, err := os.ReadFile(c.Path)
	return err == nil && string(now) != c.text.Reveal()
}

// TextHash is a hash of the file. It has too few bits to confirm a guess at a secret.
func (c *Config) TextHash() string { return shortHash(c.text.Reveal()) }

// Connection returns the name of the connection that has a role for p. It is empty if there is none.
func (c *Config) Connection(p spec.Pipeline, role spec.Role) string {
	switch role {
	case spec.LedgerRole:
		return c.Ledger
	case spec.TargetRole:
		return p.Target.Connection
	case spec.CatalogRole:
		return p.Target.Catalog
	case spec.TopicRole:
		return p.Topic().Connection
	default:
		return ""
	}
}

// Address says, without secrets, where this config has the server in one of p's roles. P may come from another config.
// The address is empty if p has no such server, if this config lacks it, or if an unset variable hides it.
func (c *Config) Address(p spec.Pipeline, role spec.Role) string {
	switch {
	case role == spec.EventsRole:
		return c.objectStoreAddress(p.Realtime.Source)
	case role == spec.SourceRole && p.Source.Type() == spec.FileSource:
		return c.objectStoreAddress(p.Source)
	case role == spec.SourceRole:
		return c.remoteAddress(p.Name)
	}
	conn, ok := c.connections[c.Connection(p, role)]
	if !ok || len(conn.unset) > 0 {
		return ""
	}
	return conn.address()
}

func (c *Config) objectStoreAddress(source spec.Source) string {
	settings, err := c.S3(source)
	if !source.InS3() || err != nil {
		return ""
	}
	return "S3 at " + cmp.Or(settings.Endpoint, "the environment's endpoint")
}

// remoteAddress goes by this config's own pipeline, as the URL that is used comes with the credentials.
func (c *Config) remoteAddress(pipeline string) string {
	p, err := c.Pipeline(pipeline)
	if p.Source.Type() == spec.FileSource {
		return ""
	}
	address := p.Source.Place()
	if err != nil || p.Source.Options == "" {
		return address
	}
	return address + " with a query whose hash is " + p.Source.Options
}

func (conn connection) address() string {
	if s, ok := conn.settings.(server); ok {
		return s.describe()
	}
	return ""
}

// location names a server by its addresses, or by the home of the local stack.
func location(isLocal bool, addresses ...string) string {
	if isLocal {
		return strings.TrimSpace(local + " " + os.Getenv("FEEDER_HOME"))
	}
	return strings.Join(slices.Sorted(slices.Values(addresses)), ",")
}
