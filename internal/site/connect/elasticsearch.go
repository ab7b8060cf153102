package connect

import (
	"context"
	"net/http"
	"net/url"

	"github.com/elastic/elastic-transport-go/v8/elastictransport"
	"github.com/elastic/go-elasticsearch/v8/esapi"

	"feeder/internal/config"
	"feeder/internal/fault"
	"feeder/internal/telemetry"
)

// elasticsearchClient keeps its sockets at hand, since closing the client leaves them open.
type elasticsearchClient struct {
	*elastictransport.Client
	sockets *http.Transport
}

// Elasticsearch returns the transport of the named connection. It does not dial, and it talks only
// to the configured addresses. A request that one node fails is tried on the others, so each must be safe to repeat.
func (p *Pool) Elasticsearch(ctx context.Context, name string) (esapi.Transport, error) {
	client, err := shared(ctx, p, name, p.cfg.Elasticsearch, newElasticsearchClient)
	if err != nil {
		return nil, err
	}
	return client, nil
}

func newElasticsearchClient(e config.Elasticsearch, local string) (*elasticsearchClient, error) {
	if e.Local {
		e.Addresses = []string{"http://" + local}
	}
	tlsConfig, err := e.TLS.Config()
	if err != nil {
		return nil, err
	}
	nodes := make([]*url.URL, len(e.Addresses))
	for i, address := range e.Addresses {
		if nodes[i], err = url.Parse(address); err != nil {
			return nil, fault.Config.Errorf("address %d is not a URL", i+1)
		}
	}
	sockets := newSockets(tlsConfig)
	retry := elastictransport.WithDisableRetry()
	if len(nodes) > 1 {
		retry = elastictransport.WithMaxRetries(len(nodes) - 1)
	}
	client, err := elastictransport.NewClient(
		elastictransport.WithURLs(nodes...),
		elastictransport.WithTransport(telemetry.Transport{Transport: sockets, System: "elasticsearch", Operation: elasticsearchOperation}),
		elastictransport.WithUserAgent("feeder"),
		elastictransport.WithBasicAuth(e.Username, e.Password.Reveal()),
		elastictransport.WithAPIKey(e.APIKey.Reveal()),
		retry,
		elastictransport.WithRetryOnError(func(r *http.Request, _ error) bool { return r.Context().Err() == nil }),
	)
	if err != nil {
		return nil, err
	}
	return &elasticsearchClient{client, sockets}, nil
}

func (c *elasticsearchClient) Close() error {
	defer c.sockets.CloseIdleConnections()
	return c.Client.Close(context.Background())
}
