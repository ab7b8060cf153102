package connect

import (
	"context"

	"feeder/internal/config"
	"feeder/internal/store/milvus"
)

// Milvus returns the client of the named connection. It does not dial, so a server that
// is down shows in the first call. The caller must not close the client.
func (p *Pool) Milvus(ctx context.Context, name string) (*milvus.Client, error) {
	return shared(ctx, p, name, p.cfg.Milvus, newMilvusClient)
}

func newMilvusClient(m config.Milvus, local string) (*milvus.Client, error) {
	if m.Local {
		m.Address = local
	}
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
