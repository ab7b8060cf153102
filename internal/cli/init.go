package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"feeder/internal/cli/scaffold"
	"feeder/internal/config"
	"feeder/internal/fault"
	"feeder/internal/spec"
)

func (a *app) initCommand() *cobra.Command {
	var request scaffold.Request
	command := &cobra.Command{
		Use:   "init [FILE]",
		Short: "Write a starter config",
		Long: `Writes a config that uses servers on this machine (see: feeder up).
FILE is a data file, a directory of part files, or a quoted glob of partitions. With FILE, the config
gets a pipeline that fits the data. If a config exists already, the pipeline is added to it.`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) > 0 {
				request.Path = args[0]
			}
			return a.initConfig(command.Context(), request)
		},
	}
	command.Flags().StringVar((*string)(&request.Kind), "kind", string(spec.Features),
		"the kind of pipeline to write for FILE: features or vectors")
	command.Flags().StringArrayVar(&request.Settings, "set", nil,
		"a setting of the source, as `KEY=VALUE`, such as encoding=gb18030; repeat it for more")
	return command
}

type initResult struct {
	Config string `json:"config"`
	scaffold.Proposal
}

func (a *app) initConfig(ctx context.Context, request scaffold.Request) error {
	kind, data := request.Kind, request.Path
	switch {
	case kind != spec.Features && kind != spec.Vectors:
		return fault.Config.Errorf("--kind is features or vectors; write a pipeline of another kind by hand, as docs/reference/config.md shows")
	case kind == spec.Vectors && data == "":
		return fault.Config.Errorf("--kind vectors needs data, as in: feeder init --kind vectors embeddings.parquet")
	}
	path, err := filepath.Abs(a.configPath)
	if err != nil {
		return err
	}
	result := initResult{Config: a.configPath, Proposal: scaffold.Proposal{Name: "users", Key: []string{"user_id"}, YAML: scaffold.Example}}
	next := "point its source at your data, then: feeder run users"
	if data != "" {
		if result.Proposal, err = a.propose(ctx, filepath.Dir(path), request); err != nil {
			return err
		}
		next = "next: feeder run " + result.Name
	}

	existing, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = appendTo(path, scaffold.Header(filepath.Dir(path))+result.YAML)
	case err == nil && data == "":
		err = fault.Config.Errorf("%s exists already; name a data file to add a pipeline to it", a.configPath)
	case err == nil:
		err = a.addPipeline(path, existing, result.Proposal)
	}
	if err != nil {
		return err
	}
	return show(a, result, func(out io.Writer) {
		key := printable(strings.Join(result.Key, ", "))
		fmt.Fprintf(out, "wrote pipeline %s, with key %s, to %s\n%s\n", result.Name, key, a.configPath, next)
	})
}

func (a *app) propose(ctx context.Context, dir string, request scaffold.Request) (proposal scaffold.Proposal, err error) {
	request.Dir = dir
	if !strings.Contains(request.Path, "://") {
		if request.Path, err = filepath.Abs(request.Path); err != nil {
			return proposal, err
		}
	}
	request.Config, _ = config.Load(a.configPath) // there may be none yet, and adding to one reports its mistakes
	if proposal, err = scaffold.Propose(ctx, request); err != nil {
		return proposal, err
	}
	if !proposal.Unique {
		key := printable(strings.Join(proposal.Key, ", "))
		fmt.Fprintf(a.stderr, "warning: some rows repeat or lack the key %s; check it in the config\n", key)
	}
	for _, note := range proposal.Notes {
		fmt.Fprintln(a.stderr, "warning:", printable(note))
	}
	return proposal, nil
}

// addPipeline appends to the config only if the result is a valid config with that one pipeline more.
func (a *app) addPipeline(path string, existing []byte, p scaffold.Proposal) error {
	before, err := config.Parse(a.configPath, existing, os.LookupEnv)
	if err != nil {
		return err
	}
	if slices.Contains(before.Names(), p.Name) {
		return fault.Config.Errorf("%s has a pipeline named %s already", a.configPath, p.Name)
	}
	addition := "\n" + p.YAML
	after, err := config.Parse(a.configPath, slices.Concat(existing, []byte(addition)), os.LookupEnv)
	if err != nil || !slices.Equal(after.Names(), append(before.Names(), p.Name)) {
		return fault.Config.Errorf("%s does not end with its pipelines; add this one under pipelines: yourself:\n%s", a.configPath, addition)
	}
	return appendTo(path, addition)
}

func appendTo(path, text string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}
