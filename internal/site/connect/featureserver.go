package connect

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"time"

	"feeder/internal/config"
	"feeder/internal/telemetry"
)

// FeatureServer is a feeder-serve that takes publishes.
type FeatureServer struct {
	// URL has no final slash.
	URL, Token string
	// HTTP follows no redirects, so that the token goes nowhere else. Only a request's context bounds it.
	HTTP *http.Client
}

// FeatureServer returns the named connection. It does not dial.
func (p *Pool) FeatureServer(name string) (FeatureServer, error) {
	return shared(context.Background(), p, name, p.cfg.FeatureServer, newFeatureServer)
}

func newFeatureServer(s config.FeatureServer, _ string) (FeatureServer, error) {
	tlsConfig, err := s.TLS.Config()
	if err != nil {
		return FeatureServer{}, err
	}
	return FeatureServer{URL: s.URL, Token: s.Token.Reveal(), HTTP: &http.Client{
		Transport:     telemetry.Transport{Transport: newSockets(tlsConfig), System: "feature_server", Operation: featureServerOperation},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// Close is for the pool, which owns the client.
func (s FeatureServer) Close() error {
	s.HTTP.CloseIdleConnections()
	return nil
}

// newSockets returns the transport for an HTTP service in the same data centre.
func newSockets(tlsConfig *tls.Config) *http.Transport {
	return &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		TLSClientConfig:     tlsConfig,
		TLSHandshakeTimeout: 10 * time.Second,
		MaxIdleConnsPerHost: 64,
		IdleConnTimeout:     90 * time.Second,
		// Compressing an answer costs the server more than a data centre's network saves.
		DisableCompression: true,
	}
}
