package compat

import (
	"errors"
	"log/slog"
	"path/filepath"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"

	"feeder/internal/config"
	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
)

// dropMemories has the shared Temporal forget what an earlier test published under the site's name.
func (s site) dropMemories() {
	s.t.Helper()
	cfg, err := config.Load(filepath.Join(s.dir, "feeder.yaml"))
	must(s.t, err)
	temporal, err := client.Dial(client.Options{HostPort: stacktest.Address(s.t, localstack.Temporal), Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler))})
	must(s.t, err)
	defer temporal.Close()
	for _, name := range cfg.Names() {
		err := temporal.TerminateWorkflow(s.t.Context(), cfg.Site+"/"+name+"/memory", "", "a new test")
		if _, none := errors.AsType[*serviceerror.NotFound](err); !none {
			must(s.t, err)
		}
	}
}
