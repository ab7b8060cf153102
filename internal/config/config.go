// Package config reads feeder.yaml. It reports every mistake at once, each with its line.
//
// A ${VAR} that is not set is no mistake until something needs it, so the
// parts of a Config are reached through methods that can fail.
package config

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"feeder/internal/config/keys"
	"feeder/internal/fault"
)

// Config is a checked config file. It never changes, and is safe for concurrent use.
type Config struct {
	// Path is the file as it was named to Load.
	Path string
	Site string
	// Ledger names the Redis connection that holds receipts, leases and dead letters.
	Ledger string
	// Modified is when the file was last written. Only Load sets it.
	Modified time.Time

	// text and variables are what it was read from, and holes are the places of the variables that were not set.
	text      Secret
	variables map[string]Secret
	holes     map[Problem]hole

	connections map[string]connection
	// connectionsAt is where a missing connection would have to be added.
	connectionsAt Problem
	// listed is false if the connections could not be told from the file.
	listed    bool
	pipelines []pipeline
	unset     Problems
	warnings  Problems

	publishToken      Secret
	publishTokenUnset Problems

	monitor      Monitor
	receivers    []Receiver
	monitorUnset Problems

	serving Serving
	// servingLacks holds what stops serving and nothing else.
	servingLacks Problems
	// noConnections is set for a config that only feeder-pumpkin can use.
	noConnections Problems
}

// Load reads the file at path, with variables from the environment.
// Its errors are of kind fault.Config, and hold Problems if the file could be read.
func Load(path string) (*Config, error) {
	// In this order, old text never gets the time of an edit.
	var data []byte
	info, err := os.Stat(path)
	if err == nil {
		data, err = os.ReadFile(path)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fault.Config.Errorf("%s: %w (write one with `feeder init`, or name another with -c FILE)", path, fs.ErrNotExist)
	}
	if err != nil {
		return nil, fault.Config.Errorf("%w", err)
	}
	c, err := Parse(path, data, os.LookupEnv)
	if err != nil {
		return nil, err
	}
	c.Modified = info.ModTime()
	return c, nil
}

// Parse reads data as the file at path. Variables come from env; a nil env has none.
func Parse(path string, data []byte, env func(string) (string, bool)) (*Config, error) {
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, fault.Config.Errorf("%s: %w", path, err)
	}
	if env == nil {
		env = func(string) (string, bool) { return "", false }
	}
	r := &reader{file: path, dir: dir, env: env, holes: map[Problem]hole{}, variables: map[string]Secret{}}
	c := &Config{Path: path, connections: map[string]connection{}}
	if root := r.parse(data); root != nil {
		c.read(value{r: r, n: root, at: position{1, 1}, desc: &keys.Key{Keys: keys.Group("top")}, got: &outcome{}})
	}
	if err := r.problems.err(); err != nil {
		return nil, err
	}
	c.unset, c.warnings = r.unset, r.warnings
	c.text, c.variables, c.holes = NewSecret(string(data)), r.variables, r.holes
	return c, nil
}

func (c *Config) read(root value) {
	// Keys that start with x- only hold anchors, as in Compose files.
	root.n.entries = slices.DeleteFunc(root.n.entries, func(e entry) bool { return strings.HasPrefix(e.key, "x-") })
	fill(&c.monitor, keys.Group("monitor"), "")
	found := root.fields(c, readers{
		"site":        everyProcess(into(&c.Site)),
		"ledger":      everyProcess(c.readLedger),
		"connections": c.readConnections,
		"pipelines":   c.readPipelines,
		"monitor":     c.readMonitor,
	})
	if found == nil {
		return
	}
	if !found.mentions("connections") {
		c.lackConnections(root, found)
	}
	if len(c.pipelines) == 0 {
		root.warn("there are no pipelines (`feeder init FILE` writes one for a data file)")
	}
	c.checkLedger(found)
	c.chooseCatalogs()
	c.checkTargets(root.r)
	c.checkTopics(root.r)
	c.checkObjectStores(root.r)
	c.readServing(root, found)
}

// lackConnections fails the config, unless it is one for feeder-pumpkin, which reaches no store.
func (c *Config) lackConnections(root value, top found) {
	c.connectionsAt = root.problem(root.at, "")
	missing := c.connectionsAt.saying("no connections: add `connections: local` to use the local stack, or list your servers under it")
	if top.mentions("serving") && !top.mentions("pipelines") {
		c.noConnections = Problems{missing}
		return
	}
	root.r.problems = append(root.r.problems, missing)
}

// everyProcess marks a setting that no process can do without, so that an unset variable in it fails Load.
func everyProcess(read func(value)) func(value) {
	return func(v value) {
		unset := v.r.unsetIn(func() { read(v) })
		v.r.problems = append(v.r.problems, unset...)
	}
}

// Unset returns what keeps a worker from using the whole config: every
// variable that is not set, but for those under `serving:` and `monitor:`, and a missing temporal connection.
func (c *Config) Unset() Problems {
	if c.noConnections != nil {
		return slices.Clone(c.noConnections)
	}
	unset := slices.Clone(c.unset)
	if !c.HasTemporal() {
		unset = append(unset, c.noTemporal())
	}
	return unset.sorted()
}

// Warnings returns what is allowed but probably not meant.
func (c *Config) Warnings() Problems { return c.warnings.sorted() }
