package main

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"

	"feeder/internal/config"
)

// wipe empties Redis, and has Temporal forget what the config's pipelines have published, so that the next run is a first one.
func (b *bench) wipe(ctx context.Context) error {
	cfg, err := config.Load(filepath.Join(b.dir, "feeder.yaml"))
	if err != nil {
		return err
	}
	temporal, err := b.dialTemporal(ctx)
	if err != nil {
		return err
	}
	defer temporal.Close()
	for _, name := range cfg.Names() {
		err := temporal.TerminateWorkflow(ctx, cfg.Site+"/"+name+"/memory", "", "a new measurement")
		if _, none := errors.AsType[*serviceerror.NotFound](err); err != nil && !none {
			return err
		}
	}
	return b.redis.FlushAll(ctx).Err()
}

func (b *bench) dialTemporal(ctx context.Context) (client.Client, error) {
	return client.DialContext(ctx, client.Options{HostPort: b.temporal, Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler))})
}
