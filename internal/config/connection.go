package config

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"feeder/internal/fault"
	"feeder/internal/spec"
)

// service is a kind of connection, and the name of the default connection of that kind.
type service string

const (
	temporalService      service = "temporal"
	redisService         service = "redis"
	elasticsearchService service = "elasticsearch"
	milvusService        service = "milvus"
	kafkaService         service = "kafka"
	// featureServerService has no default connection, and no local one.
	featureServerService service = "feature_server"
	// s3Service has no local connection, and a source can do without one.
	s3Service service = "s3"
)

// services are those that the local stack has.
var services = []string{"temporal", "redis", "elasticsearch", "milvus", "kafka"}

// connectionKinds has, for each service, the reader of its settings and the kinds of pipeline that can publish to it.
var connectionKinds = map[service]struct {
	read  func(value) any
	takes []spec.Kind
}{
	temporalService:      {read: value.temporal},
	redisService:         {read: value.redis, takes: []spec.Kind{spec.Features, spec.Lists, spec.Rules}},
	elasticsearchService: {read: value.elasticsearch, takes: []spec.Kind{spec.Tags}},
	milvusService:        {read: value.milvus, takes: []spec.Kind{spec.Vectors}},
	kafkaService:         {read: value.kafka},
	featureServerService: {read: value.featureServer, takes: []spec.Kind{spec.Features, spec.Lists}},
	s3Service:            {read: value.s3},
}

type connection struct {
	// service is empty if a mistake or an unset variable hides it.
	service service
	// sound is false if a mistake or an unset variable leaves the settings incomplete.
	sound bool
	unset Problems
	// settings is the service's own struct, such as Redis.
	settings any
}

// A server is the settings of a connection that a pipeline publishes to, or reads a topic from.
type server interface {
	// describe says where it is, without secrets. Runs record the text, and compare it.
	describe() string
	isLocal() bool
}

// Temporal says how to reach a Temporal cluster.
type Temporal struct {
	// Local means the local stack's server. Address is then empty.
	Local     bool
	Address   string
	Namespace string
	APIKey    Secret
	// TLS is nil where the config does not turn it on.
	TLS *TLS
}

// Temporal returns the temporal connection. A config that is only used for serving may lack it.
func (c *Config) Temporal() (Temporal, error) {
	if !c.HasTemporal() {
		return Temporal{}, Problems{c.noTemporal()}.err()
	}
	return settingsOf[Temporal](c, string(temporalService), temporalService)
}

// HasTemporal reports whether the config names a Temporal, which one that is only for serving need not.
func (c *Config) HasTemporal() bool {
	_, ok := c.connections[string(temporalService)]
	return ok
}

func (c *Config) noTemporal() Problem {
	return c.connectionsAt.saying("running a pipeline needs a temporal connection: add `temporal: local` or `temporal: host:7233`")
}

func settingsOf[T any](c *Config, name string, want service) (none T, _ error) {
	conn := c.connections[name]
	if err := conn.unset.err(); err != nil {
		return none, err
	}
	settings, ok := conn.settings.(T)
	if !ok {
		return none, fault.Config.Errorf("%s: %s", c.Path, c.unusable(name, want))
	}
	return settings, nil
}

// LocalService returns the service of the local stack that a connection is to, which its first use starts, or else "".
func (c *Config) LocalService(name string) string {
	conn := c.connections[name]
	if s, ok := conn.settings.(server); ok && s.isLocal() {
		return string(conn.service)
	}
	return ""
}

// mismatch says why name is not a connection to want. It is empty if it is one, or if that cannot be told.
func (c *Config) mismatch(name string, want service) string {
	if conn, ok := c.connections[name]; !c.listed || ok && (conn.service == want || conn.service == "") {
		return ""
	}
	return c.unusable(name, want)
}

func (c *Config) unusable(name string, want service) string {
	if conn, ok := c.connections[name]; ok {
		return fmt.Sprintf("connection %s is %s, but %s is needed", quote(name), conn.service, want)
	}
	hint := "add it under connections"
	if name == string(want) && slices.Contains(services, name) {
		hint = fmt.Sprintf("add `%s: local`, or its address, under connections", want)
	} else if best := closest(name, slices.Sorted(maps.Keys(c.connections))); best != "" {
		hint = didYouMean(best)
	}
	return fmt.Sprintf("there is no connection %s (%s)", quote(name), hint)
}

func (c *Config) readConnections(v value) {
	c.connectionsAt = v.problem(v.at, "")
	if v.n.shape == scalar {
		c.readAllLocal(v)
		return
	}
	if !v.is(mapping, "local, or a mapping such as {temporal: local, redis: host:6379}") {
		return
	}
	c.listed = true
	for _, child := range v.entries("") {
		var conn connection
		conn.unset = v.r.unsetIn(func() {
			conn.sound = v.r.sound(func() { conn.read(child) })
		})
		c.connections[child.key] = conn
		if meant := closest(child.key, services); conn.service == "" && len(conn.unset) == 0 && meant != "" {
			// The slip has been reported, so pipelines need not report the connection as missing.
			c.connections[meant] = conn
		}
	}
}

func (c *Config) readAllLocal(v value) {
	unset := v.r.unsetIn(func() {
		if text, ok := v.text(); ok && text != local {
			v.badAddress(text, "local, or a mapping such as {temporal: local, redis: host:6379}")
		}
	})
	c.listed = true
	for _, name := range services {
		conn := connection{sound: true, unset: unset}
		conn.read(v.child(entry{key: name, value: single(local)}))
		c.connections[name] = conn
	}
}

func (conn *connection) read(v value) {
	conn.service = v.service()
	if conn.service != "" {
		conn.settings = connectionKinds[conn.service].read(v.as(string(conn.service)))
	}
}

// service tells a connection's kind from its name, its `kind:` or its URL.
func (v value) service() service {
	kind, hasKind := v.lookup("kind")
	if slices.Contains(services, v.key) || v.key == string(s3Service) {
		if hasKind {
			kind.oneOf(v.key)
		}
		return service(v.key)
	}
	if hasKind {
		if s, ok := kind.oneOf(v.otherNamesKinds()...); ok {
			return service(s)
		}
		return ""
	}
	if hint := v.outdent(v.key); hint != "" && !strings.Contains(v.n.text, "://") && v.key != "ledger" {
		v.fail("this is a setting, not a connection (%s)", hint)
		return ""
	}
	if v.n.shape == scalar {
		text, ok := v.text()
		if !ok {
			return ""
		}
		if strings.HasPrefix(text, "redis://") || strings.HasPrefix(text, "rediss://") {
			return redisService
		}
	}
	if v.n.index("token") >= 0 {
		v.fail("%q is missing, as in `kind: %s`", "kind", featureServerService)
	} else if meant := closest(v.key, services); meant != "" {
		v.fail("unknown kind of connection (%s)", didYouMean(meant))
	} else if v.n.shape != broken {
		v.fail("a connection with a name of its own is a redis:// URL, or a mapping such as {kind: redis, address: host:6379}")
	}
	return ""
}

// otherNamesKinds returns what a connection with a name of its own may be. A site has only one Temporal.
func (v value) otherNamesKinds() (names []string) {
	for _, k := range v.desc.Keys {
		if k.Name != string(temporalService) {
			names = append(names, k.Name)
		}
	}
	return names
}

func (v value) temporal() any {
	var t Temporal
	address := func(v value) {
		switch text, ok := v.text(); {
		case !ok:
		case text == local:
			t.Local = true
		case validHostPort(text):
			t.Address = text
		default:
			v.badAddress(text, "local or host:port, such as temporal.internal:7233")
		}
	}
	v.endpoint(&t, address, nil)
	if t.Local && (t.TLS != nil || !t.APIKey.IsZero()) {
		v.fail("the local server takes no api_key or tls")
	}
	return t
}

// SameConnections reports whether two configs reach the same servers in the same way.
func (c *Config) SameConnections(other *Config) bool {
	return maps.EqualFunc(c.connections, other.connections, func(a, b connection) bool {
		a.unset, b.unset = nil, nil // they hold line numbers
		return reflect.DeepEqual(a, b)
	})
}
