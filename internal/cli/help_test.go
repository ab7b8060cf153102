package cli

import (
	"fmt"
	"io"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"feeder/test/docgen"
)

// indented is a line of code within a command's help.
var indented = regexp.MustCompile(`\n  (#.*)\n`)

func leaves(parent *cobra.Command) (all []*cobra.Command) {
	for _, command := range parent.Commands() {
		if command.HasSubCommands() {
			all = append(all, leaves(command)...)
		} else {
			all = append(all, command)
		}
	}
	return all
}

func TestEveryCommandHasExamplesThatItAccepts(t *testing.T) {
	for _, command := range leaves(new(app).root()) {
		if command.Example == "" {
			t.Errorf("%s has no example", command.CommandPath())
		}
	}
	for line := range strings.SplitSeq(examples, "\n") {
		typed, _, _ := strings.Cut(line, " > ")
		command, args, err := new(app).root().Find(strings.Fields(typed)[1:])
		if err == nil {
			err = command.ParseFlags(args)
		}
		if err == nil {
			err = command.ValidateArgs(command.Flags().Args())
		}
		if err != nil {
			t.Errorf("%s: %v", line, err)
		}
	}
}

func output(t *testing.T, args ...string) string {
	t.Helper()
	var stdout, stderr strings.Builder
	if code := Main(t.Context(), args, &stdout, &stderr); code != 0 {
		t.Fatalf("feeder %s: exit code %d\n%s", args, code, &stderr)
	}
	return stdout.String()
}

func TestCompletionAndVersion(t *testing.T) {
	const config = " -c ../../deploy/compose/feeder.yaml "
	for typed, want := range map[string]string{
		"__complete run" + config + "movie-":      "movie-tags\nmovie-vectors\n:4\n",
		"__complete dlq list" + config + "u":      "users\n:4\n",
		"__complete get" + config + "users u":     ":4\n",
		"__complete run -c no-such-config.yaml u": ":4\n",
		"__complete up redis m":                   "milvus\n:4\n",
		"completion bash":                         "# bash completion",
		"completion zsh":                          "#compdef feeder",
		"version":                                 "feeder ",
		"--version":                               "feeder ",
		"version --json":                          `{"version":"`,
		"schema":                                  "{",
	} {
		if got := output(t, strings.Fields(typed)...); !strings.HasPrefix(got, want) {
			t.Errorf("feeder %s gives %.200q, want %q", typed, got, want)
		}
	}
	for typed, want := range map[string]int{"help": 0, "help dlq list": 0, "completion": 0, "help nope": exitUsage, "completion nope": exitUsage} {
		if code := Main(t.Context(), strings.Fields(typed), io.Discard, io.Discard); code != want {
			t.Errorf("feeder %s gives exit code %d", typed, code)
		}
	}
}

func flagTable(flags *pflag.FlagSet) string {
	var rows strings.Builder
	flags.VisitAll(func(f *pflag.Flag) {
		value, usage := pflag.UnquoteUsage(f)
		name := strings.TrimSpace("--" + f.Name + " " + value)
		if f.Shorthand != "" {
			name = "-" + f.Shorthand + "`, `" + name
		}
		// The number of loads depends on the machine.
		if def := f.DefValue; def != "" && def != "false" && def != "[]" && f.Name != "loads" {
			usage += " (default: `" + def + "`)"
		}
		fmt.Fprintf(&rows, "| `%s` | %s |\n", name, usage)
	})
	if rows.Len() == 0 {
		return ""
	}
	return "\n| Flag | Meaning |\n|---|---|\n" + rows.String()
}

func TestReferenceIsCurrent(t *testing.T) {
	const path = "../../docs/reference/cli.md"
	root := new(app).root()
	var index, sections strings.Builder
	for _, command := range leaves(root) {
		name := command.CommandPath()
		index.WriteString(docgen.Row(fmt.Sprintf("[`%s`](#%s)", name, strings.ReplaceAll(name, " ", "-")), command.Short))
		fmt.Fprintf(&sections, "\n### %s\n\n`%s`: %s.\n", name, command.Parent().CommandPath()+" "+command.Use, command.Short)
		if command.Long != "" {
			fmt.Fprintf(&sections, "\n%s\n", indented.ReplaceAllString(command.Long, "\n\n    $1\n\n"))
		}
		sections.WriteString(flagTable(command.LocalNonPersistentFlags()))
		fmt.Fprintf(&sections, "\n```sh\n%s\n```\n", strings.ReplaceAll(command.Example, "  feeder", "feeder"))
	}
	docgen.Section(t, path, "index", docgen.Header("Command", "What it does")+index.String())
	docgen.Section(t, path, "common flags", flagTable(root.PersistentFlags()))
	docgen.Section(t, path, "commands", sections.String())
}
