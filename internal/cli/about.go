package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"feeder/docs"
	"feeder/internal/buildinfo"
)

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Show which build of Feeder this is", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			build := buildinfo.Current()
			return show(a, build, func(out io.Writer) { fmt.Fprintln(out, "feeder", build) })
		},
	}
}

func (a *app) schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use: "schema", Short: "Print the config's JSON Schema, for editors", Args: cobra.NoArgs,
		Long: `Save it beside the config, and start the config with this line:
  # yaml-language-server: $schema=feeder.schema.json
Your editor can then check the keys and suggest their values. Run feeder check for a complete check.`,
		RunE: func(*cobra.Command, []string) error {
			_, err := a.stdout.Write(docs.Schema)
			return err
		},
	}
}
