package connect

import (
	"context"
	"fmt"

	"feeder/internal/config"
	"feeder/internal/store/milvus"
)

// Milvus returns the client of the named connection. It does not dial, so a server that
// is down shows in the first call. The caller must not close the client.
func (p *Pool) Milvus(ctx context.Context, name string) (*milvus.Client, error) {
	return shared(ctx, p, p.milvus, name, p.milvusSettings, newMilvusClient)
}

func (p *Pool) milvusSettings(ctx context.Context, name string) (config.Milvus, error) {
	settings, err := p.cfg.Milvus(name)
	if err != nil || !settings.Local {
		return settings, err
	}
	if settings.Address, err = p.localAddress(ctx, "milvus"); err != nil {
		return settings, fmt.Errorf("connection %s: %w", name, err)
	}
	return settings, nil
}

func newMilvusClient(m config.Milvus) (*milvus.Client, error) {
	tlsConfig, err := m.TLS.Config()
	if err != nil {
		return nil, err
	}
	return milvus.New(milvus.Options{
		Address:  m.Address,
		Database: m.Database,
		Username: m.Username,
		Password: m.Password.Reveal(),
		APIKey:   m.APIKey.Reveal(),
		TLS:      tlsConfig,
	}), nil
}
