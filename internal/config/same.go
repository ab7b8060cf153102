package config

import (
	"maps"
	"reflect"
)

// SameConnections reports whether two configs reach the same servers in the same way.
func (c *Config) SameConnections(other *Config) bool {
	return maps.EqualFunc(c.connections, other.connections, func(a, b connection) bool {
		a.unset, b.unset = nil, nil // they hold line numbers
		return reflect.DeepEqual(a, b)
	})
}
