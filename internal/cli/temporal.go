package cli

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/interceptor"

	"feeder/internal/localstack"
	"feeder/internal/site/stores"
)

const dialTimeout = 15 * time.Second

// dial connects to the site's Temporal, until the command ends.
func (a *app) dial(ctx context.Context, s site, interceptors ...interceptor.ClientInterceptor) (client.Client, error) {
	options, err := a.temporalOptions(ctx, s, slog.DiscardHandler)
	if err != nil {
		return nil, err
	}
	options.Interceptors = interceptors
	a.temporal, err = dialTemporal(ctx, options)
	return a.temporal, err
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
