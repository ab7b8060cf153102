package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"feeder/internal/config"
	"feeder/internal/localstack"
)

// examples has each command's, with one on a line.
const examples = `feeder init users.parquet
feeder init 'lake/users/dt=*'
feeder init --kind vectors embeddings.parquet
feeder init s3://lake/users.csv --set decimal=,
feeder check
feeder check --connect
feeder run users
feeder run users --dry-run
feeder run movie-tags --from 2026-03-01
feeder get users 7 8
feeder get ratings 7:1210 --json
feeder status
feeder status users --check
feeder versions users
feeder receipts users
feeder rollback users --reason prices-are-wrong
feeder rollback users --to 20260301-020000-k3x9q
feeder approve users 20260302-020000-m7d2a
feeder reject users
feeder reconcile users
feeder reconcile movie-tags --repair
feeder cursor show movie-tags
feeder cursor set movie-tags 2026-03-01T10:00:00Z
feeder cursor reset movie-tags
feeder dlq list users
feeder dlq replay movie-tags
feeder dlq drop movie-tags
feeder worker --listen 9464
feeder apply --dry-run
feeder apply --prune
feeder pause users --note maintenance
feeder resume users
feeder monitor --listen 9465
feeder console --serving http://127.0.0.1:8080
feeder up temporal redis
feeder up --status
feeder down
feeder demo
feeder demo --movielens ml-latest-small
feeder version --json
feeder schema > feeder.schema.json`

// assist gives the commands below parent their examples, and the completion of their arguments.
func (a *app) assist(parent *cobra.Command) {
	for _, command := range parent.Commands() {
		var own []string
		for line := range strings.SplitSeq(examples, "\n") {
			if strings.HasPrefix(line+" ", command.CommandPath()+" ") {
				own = append(own, "  "+line)
			}
		}
		command.Example = strings.Join(own, "\n")
		switch {
		case command.HasSubCommands():
			a.assist(command)
		case strings.Contains(command.Use, "NAME"):
			command.ValidArgsFunction = a.completePipeline
		case strings.Contains(command.Use, "SERVICE"):
			command.ValidArgsFunction = completeService
		case !strings.Contains(command.Use, "FILE"):
			command.ValidArgsFunction = cobra.NoFileCompletions
		}
	}
}

func (a *app) completePipeline(_ *cobra.Command, args []string, typed string) (names []cobra.Completion, _ cobra.ShellCompDirective) {
	if cfg, err := config.Load(a.configPath); err == nil && len(args) == 0 {
		names = slices.DeleteFunc(cfg.Names(), func(name string) bool { return !strings.HasPrefix(name, typed) })
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func completeService(_ *cobra.Command, args []string, typed string) (names []cobra.Completion, _ cobra.ShellCompDirective) {
	for _, service := range localstack.Services() {
		if name := string(service); strings.HasPrefix(name, typed) && !slices.Contains(args, name) {
			names = append(names, name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

// refuseUnknownTopics makes a mistyped word after help or completion bad usage, where cobra would show a page and succeed.
func refuseUnknownTopics(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, command := range root.Commands() {
		switch command.Name() {
		case "help":
			command.Args = func(_ *cobra.Command, args []string) error {
				_, _, err := root.Find(args)
				return err
			}
		case "completion":
			command.RunE = func(command *cobra.Command, _ []string) error { return command.Help() }
		}
	}
}
