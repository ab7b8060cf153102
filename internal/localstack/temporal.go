package localstack

import (
	"context"
	"net/http"
	"path/filepath"
)

const temporalHTTPPort = "http"

func temporal() Definition {
	program := CondaProgram("temporal", "temporalio-cli", "1.7.0")
	return Definition{
		Service:   Temporal,
		Program:   program,
		Ports:     Ports{MainPort: 7233, UIPort: 8233, temporalHTTPPort: 7243},
		Listening: "Metrics:",
		Probe:     probeTemporal,
		Command: func(_ context.Context, in Instance) (Command, error) {
			args := []string{
				in.Path(program, "bin", "temporal"), "server", "start-dev",
				"--disable-config-file", "--disable-config-env",
				"--ip", Host,
				"--port", in.Ports.Number(MainPort),
				"--ui-port", in.Ports.Number(UIPort),
				"--http-port", in.Ports.Number(temporalHTTPPort),
				"--db-filename", filepath.Join(in.Data, "temporal.db"),
				// Every step of a workflow is a commit, and the default journal syncs the disk for each.
				"--sqlite-pragma", "journal_mode=WAL", "--sqlite-pragma", "synchronous=NORMAL",
			}
			for _, setting := range []string{
				// With more partitions than pollers, a task waits to be forwarded to one.
				"matching.numTaskqueueReadPartitions=1",
				"matching.numTaskqueueWritePartitions=1",
				// The one history shard reads its queue 20 times a second by default,
				// which makes every activity cost 100 ms.
				"history.transferProcessorMaxPollRPS=1000",
				// The check reports to the makers, and its result is the UI's upgrade notice.
				"frontend.enableServerVersionCheck=false",
			} {
				args = append(args, "--dynamic-config-value", setting)
			}
			// A worker would register these, but a run that set them at once might have to be tried again.
			for _, name := range []string{"FeederSite", "FeederPipeline", "FeederKind", "FeederOutcome"} {
				args = append(args, "--search-attribute", name+"=Keyword")
			}
			return Command{Args: args, Env: []string{"TEMPORAL_VERSION_CHECK_DISABLED=1"}}, nil
		},
	}
}

// probeTemporal asks for a workflow that does not exist. To say so, the frontend
// must know the default namespace and the history service must own its shard.
func probeTemporal(ctx context.Context, ports Ports) error {
	url := "http://" + ports.Address(temporalHTTPPort) + "/api/v1/namespaces/default/workflows/feeder-stack-probe"
	return expectHTTP(ctx, url, http.StatusNotFound, "workflow not found")
}
