package config

import (
	"crypto/tls"
	"crypto/x509"
	"os"
	"strings"

	"feeder/internal/fault"
)

// TLS holds the absolute paths of PEM files. The zero TLS trusts the system's roots.
type TLS struct {
	// CA replaces the system's roots.
	CA string
	// Cert and Key identify the client.
	Cert, Key string
	// ServerName is the name expected in the server's certificate, if not its host.
	ServerName string
}

// Config reads the files. It returns nil for a nil TLS, which clients take for plain TCP.
func (t *TLS) Config() (*tls.Config, error) {
	if t == nil {
		return nil, nil
	}
	cfg := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: t.ServerName}
	if t.CA != "" {
		pem, err := os.ReadFile(t.CA)
		if err != nil {
			return nil, fault.Config.Errorf("tls.ca: %w", err)
		}
		cfg.RootCAs = x509.NewCertPool()
		if !cfg.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fault.Config.Errorf("tls.ca: %s holds no PEM certificate", t.CA)
		}
	}
	if t.Cert != "" {
		pair, err := tls.LoadX509KeyPair(t.Cert, t.Key)
		if err != nil {
			return nil, fault.Config.Errorf("tls.cert %s with tls.key %s: %w", t.Cert, t.Key, err)
		}
		cfg.Certificates = []tls.Certificate{pair}
	}
	return cfg, nil
}

// ServerTLS holds the absolute paths of a listener's certificate and key, in PEM files.
type ServerTLS struct{ Cert, Key string }

// Config reads the files. It returns nil for a nil ServerTLS.
func (t *ServerTLS) Config() (*tls.Config, error) {
	if t == nil {
		return nil, nil
	}
	pair, err := tls.LoadX509KeyPair(t.Cert, t.Key)
	if err != nil {
		return nil, fault.Config.Errorf("serving.tls.cert %s with serving.tls.key %s: %w", t.Cert, t.Key, err)
	}
	return &tls.Config{MinVersion: tls.VersionTLS12, Certificates: []tls.Certificate{pair}}, nil
}

func (v value) serverTLS() (*ServerTLS, bool) {
	t := &ServerTLS{}
	return t, v.fields(t, nil) != nil
}

func (v value) tls() (*TLS, bool) {
	t := &TLS{}
	if v.n.shape != mapping {
		on, ok := v.boolean()
		if !on {
			return nil, ok
		}
		return t, true
	}
	v.fields(t, nil)
	return t, true
}

// pemPath refuses a pasted key, which would otherwise be printed as a file that does not exist.
func (v value) pemPath(text string) string {
	if strings.Contains(text, "-----BEGIN") {
		v.fail("expected the path of a PEM file, not its contents")
	}
	return v.filePath(text)
}
