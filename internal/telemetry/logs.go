package telemetry

import (
	"context"
	"io"
	"log/slog"
	"os"
	"strings"

	"go.opentelemetry.io/otel/trace"

	"feeder/internal/fault"
)

const (
	formatVariable = "FEEDER_LOG_FORMAT"
	levelVariable  = "FEEDER_LOG_LEVEL"
)

// Logs writes a line of text per record, or of JSON if FEEDER_LOG_FORMAT is json, from FEEDER_LOG_LEVEL up.
// A record that is logged with the context of a span has its trace_id. New refuses bad values of either variable.
func Logs(w io.Writer) slog.Handler {
	asJSON, level, _ := logSettings()
	options := &slog.HandlerOptions{Level: level}
	if asJSON {
		return traced{slog.NewJSONHandler(w, options)}
	}
	return traced{slog.NewTextHandler(w, options)}
}

func logSettings() (asJSON bool, level slog.Level, err error) {
	switch format := os.Getenv(formatVariable); strings.ToLower(format) {
	case "", "text":
	case "json":
		asJSON = true
	default:
		err = fault.Config.Errorf("%s is %q: use text or json", formatVariable, format)
	}
	if name := os.Getenv(levelVariable); name != "" && level.UnmarshalText([]byte(name)) != nil {
		err = fault.Config.Errorf("%s is %q: use debug, info, warn or error", levelVariable, name)
	}
	return asJSON, level, err
}

type traced struct{ slog.Handler }

func (h traced) Handle(ctx context.Context, r slog.Record) error {
	if span := trace.SpanContextFromContext(ctx); span.IsValid() {
		r = r.Clone()
		r.AddAttrs(slog.String("trace_id", span.TraceID().String()))
	}
	return h.Handler.Handle(ctx, r)
}

func (h traced) WithAttrs(attrs []slog.Attr) slog.Handler { return traced{h.Handler.WithAttrs(attrs)} }

func (h traced) WithGroup(name string) slog.Handler { return traced{h.Handler.WithGroup(name)} }
