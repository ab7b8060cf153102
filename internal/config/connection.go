package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"feeder/internal/config/keys"
	"feeder/internal/fault"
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

var services = []string{"temporal", "redis", "elasticsearch", "milvus", "kafka"}

type connection struct {
	// service is empty if a mistake or an unset variable hides it.
	service service
	// sound is false if a mistake or an unset variable leaves the settings incomplete.
	sound bool
	unset Problems

	redis         Redis
	temporal      Temporal
	elasticsearch Elasticsearch
	milvus        Milvus
	kafka         Kafka
	featureServer FeatureServer
	s3            S3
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
	conn, ok := c.connections[string(temporalService)]
	if !ok {
		return Temporal{}, Problems{c.noTemporal()}.err()
	}
	if err := conn.unset.err(); err != nil {
		return Temporal{}, err
	}
	return conn.temporal, nil
}

func (c *Config) noTemporal() Problem {
	return c.connectionsAt.saying("running a pipeline needs a temporal connection: add `temporal: local` or `temporal: host:7233`")
}

// Redis returns the Redis connection of that name.
func (c *Config) Redis(name string) (Redis, error) {
	conn, err := c.connection(name, redisService)
	return conn.redis, err
}

func (c *Config) connection(name string, want service) (connection, error) {
	conn, ok := c.connections[name]
	if err := conn.unset.err(); err != nil {
		return connection{}, err
	}
	if !ok || conn.service != want {
		return connection{}, fault.Config.Errorf("%s: %s", c.Path, c.unusable(name, want))
	}
	return conn, nil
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
	temporal := Temporal{Local: true}
	fill(&temporal, keys.Group("temporal"), "")
	for _, name := range services {
		c.connections[name] = connection{
			service: service(name), sound: true, unset: unset,
			redis: Redis{Local: true}, elasticsearch: Elasticsearch{Local: true}, milvus: Milvus{Local: true},
			temporal: temporal, kafka: Kafka{Local: true},
		}
	}
}

func (conn *connection) read(v value) {
	conn.service = v.service()
	v = v.as(string(conn.service))
	switch conn.service {
	case temporalService:
		conn.temporal = v.temporal()
	case redisService:
		conn.redis = v.redis()
	case elasticsearchService:
		conn.elasticsearch = v.elasticsearch()
	case milvusService:
		conn.milvus = v.milvus()
	case kafkaService:
		conn.kafka = v.kafka()
	case featureServerService:
		conn.featureServer = v.featureServer()
	case s3Service:
		conn.s3 = v.s3()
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
		s, _ := kind.oneOf(v.otherNamesKinds()...)
		return service(s)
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

func (v value) temporal() (t Temporal) {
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
