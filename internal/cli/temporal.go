package cli

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"time"

	"go.temporal.io/sdk/client"

	"feeder/internal/localstack"
	"feeder/internal/site/stores"
	"feeder/internal/spec"
	"feeder/starters"
)

const dialTimeout = 15 * time.Second

// dial connects to the site's Temporal.
func (a *app) dial(ctx context.Context, s site, logs slog.Handler) (client.Client, error) {
	options, err := a.temporalOptions(ctx, s, logs)
	if err != nil {
		return nil, err
	}
	return dialTemporal(ctx, options)
}

// temporalOptions starts the site's Temporal if it is the local one.
func (a *app) temporalOptions(ctx context.Context, s site, logs slog.Handler) (client.Options, error) {
	settings, err := s.Temporal()
	if err != nil {
		return client.Options{}, err
	}
	options := client.Options{HostPort: settings.Address, Namespace: settings.Namespace, Logger: sdkLog{slog.New(logs)}}
	// Records never travel through Temporal, and gzip costs more time than it saves on messages as small as the rest.
	options.ConnectionOptions.GrpcCompression = &client.GrpcCompressionNone{}
	if settings.Local {
		if options.HostPort, err = stores.Local(ctx, localstack.Temporal, a.stderr); err != nil {
			return options, err
		}
	}
	if settings.TLS != nil {
		if options.ConnectionOptions.TLS, err = settings.TLS.Config(); err != nil {
			return options, err
		}
	}
	if key := settings.APIKey.Reveal(); key != "" {
		options.Credentials = client.NewAPIKeyStaticCredentials(key)
	}
	return options, nil
}

// sdkLog keeps for the debug level what Temporal's SDK says of routine, and of failed attempts, which the worker logs itself.
type sdkLog struct{ *slog.Logger }

func (l sdkLog) Info(message string, facts ...any) { l.Debug(message, facts...) }

func (l sdkLog) Error(message string, facts ...any) {
	if message == "Activity error." {
		l.Debug(message, facts...)
		return
	}
	l.Logger.Error(message, facts...)
}

func dialTemporal(ctx context.Context, options client.Options) (client.Client, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	c, err := client.DialContext(ctx, options)
	if err != nil {
		return nil, fmt.Errorf("connect to Temporal at %s: %w", options.HostPort, err)
	}
	return c, nil
}

func (a *app) starter(temporal client.Client, s site, about string) starters.Starter {
	return starters.Starter{Client: temporal, Site: s.Site, Progress: func(line string) {
		fmt.Fprintf(a.stderr, "%s: %s\n", about, printable(line))
	}}
}

// notes returns the site's notes in its Temporal.
func (s site) notes(temporal client.Client) starters.Notes {
	settings, _ := s.Temporal() // there would be no client without them
	return starters.Notes{Client: temporal, Namespace: cmp.Or(settings.Namespace, client.DefaultNamespace), Site: s.Site}
}

// makeHome has the workers read p's topic, if it has one, into this config's stores.
func (a *app) makeHome(ctx context.Context, s site, temporal client.Client, p spec.Pipeline) {
	if err := s.servers().MakeHome(ctx, s.notes(temporal), p); err != nil {
		fmt.Fprintf(a.stderr, "%s: warning: %v\n", p.Name, err)
	}
}

// awaitWorker allows for a worker that was started a moment ago. Without one, a workflow would wait for ever.
func awaitWorker(ctx context.Context, starter starters.Starter) error {
	const patience, pause = 10 * time.Second, 100 * time.Millisecond
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(pause) {
		if found, err := starter.HasWorker(ctx); found || err != nil {
			return err
		}
	}
	return fmt.Errorf("no worker serves site %s: start one with feeder worker, or add --worker", starter.Site)
}
