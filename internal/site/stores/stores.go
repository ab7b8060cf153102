// Package stores opens a site's stores on the connections that its config names.
package stores

import (
	"context"
	"io"
	"sync"

	"feeder/internal/config"
	"feeder/internal/kafka/consumer"
	"feeder/internal/kafka/message"
	"feeder/internal/kind/features"
	"feeder/internal/kind/tags/docstore"
	"feeder/internal/kind/vectors"
	"feeder/internal/localstack"
	"feeder/internal/run/dataset"
	"feeder/internal/site/connect"
	"feeder/internal/spec"
	"feeder/internal/store/elasticsearch"
	"feeder/internal/store/featureserver"
	"feeder/internal/store/redis/featurestore"
	"feeder/internal/store/redis/ledger"
	"feeder/internal/store/redis/redisclient"
	"feeder/internal/store/redis/rediskey"
	"feeder/internal/store/redis/rulestore"
	"feeder/internal/store/redis/vectorcatalog"
)

// Stores hands out stores that share their connections. It is safe for concurrent use.
type Stores struct {
	cfg  *config.Config
	pool *connect.Pool
	// witness is nil in a process that does not use Temporal.
	witness Witness

	mu       sync.Mutex
	datasets map[datasetName]dataset.Store
}

type datasetName struct {
	kind   spec.Kind
	target spec.Target
}

// Open makes no call. A connection set to `local` is started when first needed, with a line on log.
func Open(cfg *config.Config, log io.Writer) *Stores {
	local := func(ctx context.Context, service string) (string, error) {
		return Local(ctx, localstack.Service(service), log)
	}
	return &Stores{cfg: cfg, pool: connect.NewPool(cfg, local), datasets: map[datasetName]dataset.Store{}}
}

// shared returns the one store of a dataset, as a store remembers the catalog that it last read.
func shared[S dataset.Store](s *Stores, name datasetName, fresh S) S {
	s.mu.Lock()
	defer s.mu.Unlock()
	if known, ok := s.datasets[name].(S); ok {
		return known
	}
	s.datasets[name] = fresh
	return fresh
}

// Rows returns the store of a target's features or lists.
func (s *Stores) Rows(ctx context.Context, kind spec.Kind, target spec.Target) (features.Store, error) {
	if s.cfg.IsFeatureServer(target.Connection) {
		server, err := s.pool.FeatureServer(target.Connection)
		if err != nil {
			return nil, err
		}
		return shared(s, datasetName{kind, target}, featureserver.New(server.URL, server.Token, server.HTTP, s.cfg.Site, kind, target.Name)), nil
	}
	client, err := s.pool.Redis(ctx, target.Connection)
	if err != nil {
		return nil, err
	}
	return shared(s, datasetName{kind, target}, featurestore.New(client, s.cfg.Site, kind, target.Name)), nil
}

// Vectors returns the vector store of a target.
func (s *Stores) Vectors(ctx context.Context, target spec.Target) (*vectors.Store, error) {
	db, err := s.VectorDatabase(ctx, target)
	if err != nil {
		return nil, err
	}
	catalog, err := s.pool.Redis(ctx, target.Catalog)
	if err != nil {
		return nil, err
	}
	return shared(s, datasetName{spec.Vectors, target}, vectors.New(db, vectorcatalog.New(catalog, s.cfg.Site, target.Name))), nil
}

// VectorDatabase returns the vector database of a target.
func (s *Stores) VectorDatabase(ctx context.Context, target spec.Target) (vectors.Database, error) {
	client, err := s.pool.Milvus(ctx, target.Connection)
	if err != nil {
		return nil, err
	}
	return client.Store(s.cfg.Site, target.Name), nil
}

// Rules returns the store of a target's rules.
func (s *Stores) Rules(ctx context.Context, target spec.Target) (*rulestore.Store, error) {
	client, err := s.pool.Redis(ctx, target.Connection)
	if err != nil {
		return nil, err
	}
	return rulestore.New(client, s.cfg.Site, target.Name), nil
}

func (s *Stores) topic(ctx context.Context, p spec.Pipeline) (*consumer.Topic, error) {
	topic := p.Topic()
	client, err := s.pool.Kafka(ctx, topic.Connection)
	if err != nil {
		return nil, err
	}
	registry, err := s.pool.Registry(topic.Connection)
	if err != nil {
		return nil, err
	}
	decoder := message.NewDecoder(registry, topic.Envelope)
	return &consumer.Topic{Name: topic.Name, Group: consumer.Group(s.cfg.Site, p.Name), Client: client, Decoder: decoder}, nil
}

// Ledger returns a pipeline's ledger, and refuses one that is in a newer format.
func (s *Stores) Ledger(ctx context.Context, pipeline string) (*ledger.Ledger, error) {
	l, err := s.ledger(ctx, pipeline)
	if err != nil {
		return nil, err
	}
	return l, refuseNewer(ctx, l)
}

func (s *Stores) ledger(ctx context.Context, pipeline string) (*ledger.Ledger, error) {
	client, err := s.pool.Redis(ctx, s.cfg.Ledger)
	if err != nil {
		return nil, err
	}
	return ledger.New(client, s.cfg.Site, pipeline), nil
}

// Index returns the tag store of a target.
func (s *Stores) Index(ctx context.Context, target spec.Target) (docstore.Store, error) {
	transport, err := s.pool.Elasticsearch(ctx, target.Connection)
	if err != nil {
		return nil, err
	}
	return elasticsearch.New(transport, s.cfg.Site, target.Name), nil
}

// Pipeline is a pipeline's ledger, and the one store that its kind writes to.
type Pipeline struct {
	Ledger *ledger.Ledger
	// Versions is set for every kind that has them. It is Features, which holds lists too, or Vectors.
	Versions dataset.Store
	Features features.Store
	Vectors  *vectors.Store
	Index    docstore.Store
	Rules    *rulestore.Store
	// Topic opens the topic that the pipeline reads, and is nil if there is none. Few callers need Kafka to be up.
	Topic func(context.Context) (*consumer.Topic, error)

	// target names the store in the ledger's memory, and redis has each Redis that the pipeline uses.
	target string
	redis  map[string]redisclient.Client
	// witness, which may be nil, knows the pipeline by its name.
	witness Notes
	name    string
	// unwitnessed is set only in a glance.
	unwitnessed *bool
}

// Of opens all that p writes to, and refuses a ledger that is in a newer format.
func (s *Stores) Of(ctx context.Context, p spec.Pipeline) (Pipeline, error) {
	h, err := s.Unchecked(ctx, p)
	if err != nil {
		return h, err
	}
	return h, refuseNewer(ctx, h.Ledger)
}

// Unchecked is Of without its call to the ledger, for work that must not wait for that.
func (s *Stores) Unchecked(ctx context.Context, p spec.Pipeline) (h Pipeline, err error) {
	if h, err = s.Target(ctx, p); err != nil {
		return h, err
	}
	if h.Ledger, err = s.ledger(ctx, p.Name); err != nil {
		return h, err
	}
	h.target = rediskey.Join(string(p.Kind), p.Target.Connection, p.Target.Name)
	h.witness, h.name = s.witness, p.Name
	if h.Vectors != nil {
		h.Vectors = h.Vectors.Doubting(h.Behind)
		h.Versions = h.Vectors
	}
	h.redis, err = s.redisOf(ctx, p)
	if p.Topic().Name != "" {
		h.Topic = func(ctx context.Context) (*consumer.Topic, error) { return s.topic(ctx, p) }
	}
	return h, err
}

// Target opens p's store, and leaves out the ledger, which no reader needs.
func (s *Stores) Target(ctx context.Context, p spec.Pipeline) (h Pipeline, err error) {
	switch p.Kind {
	case spec.Tags:
		h.Index, err = s.Index(ctx, p.Target)
	case spec.Rules:
		h.Rules, err = s.Rules(ctx, p.Target)
	case spec.Vectors:
		h.Vectors, err = s.Vectors(ctx, p.Target)
		h.Versions = h.Vectors
	default:
		h.Features, err = s.Rows(ctx, p.Kind, p.Target)
		h.Versions = h.Features
	}
	return h, err
}

// Pool returns the clients themselves, for questions about the servers.
func (s *Stores) Pool() *connect.Pool { return s.pool }

// Close closes every connection.
func (s *Stores) Close() error { return s.pool.Close() }

// Local returns the address of a service of the local stack. It installs and
// starts the service if need be, and says so on log.
func Local(ctx context.Context, service localstack.Service, log io.Writer) (string, error) {
	local, err := localstack.Default(log)
	if err != nil {
		return "", err
	}
	up, err := local.Up(ctx, service)
	if err != nil {
		return "", err
	}
	return up[0].Address, nil
}
