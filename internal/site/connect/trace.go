package connect

import (
	"context"
	"errors"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"feeder/internal/telemetry"
)

// redisTracer takes the place of redisotel, which gives every command a span, also where there is no trace to join.
type redisTracer struct{}

func (redisTracer) DialHook(next redis.DialHook) redis.DialHook { return next }

func (redisTracer) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		call := telemetry.StartCall(ctx, "redis", cmd.Name())
		err := next(ctx, cmd)
		call.End(redisFailure(err))
		return err
	}
}

func (redisTracer) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		call := telemetry.StartCall(ctx, "redis", "pipeline")
		err := next(ctx, cmds)
		call.End(redisFailure(err))
		return err
	}
}

// redisFailure leaves out the answers that are routine: no such key, and a script that has yet to be sent.
func redisFailure(err error) error {
	if err == nil || errors.Is(err, redis.Nil) || redis.HasErrorPrefix(err, "NOSCRIPT") {
		return nil
	}
	return err
}

var elasticsearchEndpoints = []string{
	"_alias", "_aliases", "_bulk", "_count", "_delete_by_query", "_doc", "_mapping",
	"_mget", "_msearch", "_pit", "_refresh", "_search", "_settings",
}

// elasticsearchOperation goes by a fixed list, since the rest of a path may be a document's id.
func elasticsearchOperation(request *http.Request) string {
	for part := range strings.SplitSeq(request.URL.EscapedPath(), "/") {
		if slices.Contains(elasticsearchEndpoints, part) {
			return part[1:]
		}
	}
	return request.Method
}

func featureServerOperation(request *http.Request) string { return path.Base(request.URL.Path) }
