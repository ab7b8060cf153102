package telemetry

import (
	"log/slog"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"go.opentelemetry.io/otel"
	"golang.org/x/time/rate"

	"feeder/internal/fault"
)

// hasCollector reports whether a signal, TRACES or METRICS, is to be sent. It checks what the exporters do not:
// given an endpoint that they cannot read, they would send to their default one, and given such a header, print it.
func hasCollector(signal string) (bool, error) {
	name, endpoint := setting(signal, "ENDPOINT")
	if endpoint == "" || strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") || os.Getenv("OTEL_"+signal+"_EXPORTER") == "none" {
		return false, nil
	}
	if u, err := url.Parse(endpoint); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return false, fault.Config.Errorf("%s must be a URL, such as http://127.0.0.1:4318", name)
	}
	if name, protocol := setting(signal, "PROTOCOL"); protocol != "" && protocol != "http/protobuf" {
		return false, fault.Config.Errorf("%s is %q, and Feeder sends only http/protobuf, which collectors take on port 4318", name, protocol)
	}
	for _, name := range []string{"OTEL_EXPORTER_OTLP_HEADERS", "OTEL_EXPORTER_OTLP_" + signal + "_HEADERS"} {
		if list := strings.TrimSpace(os.Getenv(name)); list != "" && !headerList.MatchString(list+",") {
			return false, fault.Config.Errorf("%s must be NAME=VALUE pairs between commas, with each value URL-encoded", name)
		}
	}
	logExportErrors()
	return true, nil
}

var headerList = regexp.MustCompile("^(\\s*[\\w!#$%&'*+.^`|~-]+\\s*=([^,%]|%[[:xdigit:]]{2})*,)+$")

// setting returns the variable for one signal if that is set, and else the one for all.
func setting(signal, what string) (name, value string) {
	if name = "OTEL_EXPORTER_OTLP_" + signal + "_" + what; os.Getenv(name) == "" {
		name = "OTEL_EXPORTER_OTLP_" + what
	}
	return name, strings.TrimSpace(os.Getenv(name))
}

// logExportErrors replaces the SDK's plain line for every failed batch.
var logExportErrors = sync.OnceFunc(func() {
	log, seldom := slog.New(Logs(os.Stderr)), rate.Sometimes{Interval: 10 * time.Minute}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) {
		seldom.Do(func() { log.Warn("telemetry is not being sent", "error", err) })
	}))
})

// flushTimeout is how long the end of a process waits for the collector.
func flushTimeout() time.Duration {
	if milliseconds, _ := strconv.Atoi(os.Getenv("OTEL_EXPORTER_OTLP_TIMEOUT")); milliseconds > 0 {
		return time.Duration(milliseconds) * time.Millisecond
	}
	return time.Second
}
