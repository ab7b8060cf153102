package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/user"
	"strconv"

	"github.com/spf13/cobra"
	"go.temporal.io/sdk/client"

	"feeder/internal/ops/action"
	"feeder/internal/run/receipt"
	"feeder/internal/spec"
)

const takeOverUsage = "go on even if another project on this machine has the same site and pipeline"

// signed gives the command of an operator's action the flags for its receipt.
func (a *app) signed(command *cobra.Command) *cobra.Command {
	command.Flags().StringVar(&a.operator.Reason, "reason", "", "record this `text` in the receipt as the reason")
	command.Flags().StringVar(&a.operator.By, "by", "", "record this `name` in the receipt as who asked (default: USER@HOST)")
	return command
}

// who returns who is acting, and why.
func (a *app) who() receipt.Operator {
	name := "uid " + strconv.Itoa(os.Getuid()) // a container's user may have no name
	if current, err := user.Current(); err == nil {
		name = current.Username
	}
	host, _ := os.Hostname() // the name alone still says something
	return receipt.Operator{By: cmp.Or(a.operator.By, name+"@"+host), Reason: a.operator.Reason}
}

func (a *app) actions(s site) action.Site {
	dial := func(ctx context.Context) (client.Client, error) { return a.dial(ctx, s) }
	return action.Site{Config: s.Config, Stores: s.stores, Temporal: dial, Progress: a.progress}
}

func (a *app) progress(subject, line string) {
	fmt.Fprintf(a.stderr, "%s: %s\n", subject, printable(line))
}

func (a *app) receiptsCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "receipts NAME",
		Short: "List the last runs and actions, with who asked for them and why",
		Args:  cobra.ExactArgs(1),
		RunE:  a.withPipeline(a.receipts),
	}
}

func (a *app) receipts(ctx context.Context, s site, p spec.Pipeline, _ []string) error {
	receipts, err := a.actions(s).Receipts(ctx, p.Name)
	if err != nil {
		return err
	}
	rows := [][]string{{"ENDED", "ACTION", "OUTCOME", "BY", "REASON", "ABOUT"}}
	for _, r := range receipts {
		by, reason, about := cmp.Or(r.By, "-"), cmp.Or(r.Reason, "-"), fmt.Sprintf("%.80s", cmp.Or(r.Change, r.Error, r.Version))
		rows = append(rows, []string{timestamp(r.Times.End), string(r.Action), string(r.Outcome), by, reason, about})
	}
	return showAll(a, receipts, rows, "no receipts")
}
