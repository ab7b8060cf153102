package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"feeder/internal/cli/preview"
	"feeder/internal/config"
	"feeder/internal/fault"
	"feeder/internal/ops/engine"
	"feeder/internal/run/catalog"
	"feeder/internal/run/checks"
	"feeder/internal/site/stores"
	"feeder/internal/spec"
	"feeder/starters"
)

const previewRows = 5

type checkReport struct {
	OK       bool            `json:"ok"`
	Problems config.Problems `json:"problems,omitempty"`
	Warnings config.Problems `json:"warnings,omitempty"`
	// The rest come from --connect.
	Sources  []*preview.Preview `json:"sources,omitempty"`
	Failures []string           `json:"failures,omitempty"`
	// Unverified has what runs must do without, for lack of a right.
	Unverified []string `json:"unverified,omitempty"`
}

func (a *app) checkCommand() *cobra.Command {
	var (
		connect bool
		report  checkReport
	)
	check := a.withSite(func(ctx context.Context, s site, _ []string) error {
		report.Warnings = s.Warnings()
		if err := s.complete(); err != nil || !connect {
			return err
		}
		return a.checkConnections(ctx, s, &report)
	})
	command := &cobra.Command{
		Use:   "check",
		Short: "Check the config",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, args []string) error {
			err := check(command, args)
			report.OK = err == nil
			report.Problems, _ = errors.AsType[config.Problems](err)
			return errors.Join(err, show(a, report, func(out io.Writer) { a.printCheck(out, report) }))
		},
	}
	command.Flags().BoolVar(&connect, "connect", false, "also reach Temporal and the stores, and show each source's first rows")
	return command
}

func (a *app) checkConnections(ctx context.Context, s site, report *checkReport) error {
	var failures []error
	temporal, err := a.dial(ctx, s)
	if err == nil {
		_, err = starters.Starter{Client: temporal, Site: s.Site}.HasWorker(ctx)
	}
	failures = append(failures, err)
	for _, name := range s.Names() {
		p, err := s.Pipeline(name)
		if err != nil {
			return err
		}
		h, err := s.stores.Of(ctx, p)
		var live *catalog.Version
		if err == nil {
			live, err = reach(ctx, p, h)
		}
		note := func(sample *preview.Preview, err error) {
			if err != nil {
				failures = append(failures, fmt.Errorf("%s: %w", name, err))
			} else if sample != nil {
				report.Sources = append(report.Sources, sample)
			}
		}
		note(nil, err)
		if err == nil {
			note(nil, h.RefuseEviction(ctx))
		}
		if err == nil || fault.KindOf(err) == fault.Config {
			note(nil, report.tryRights(ctx, s.stores, p))
		}
		note(preview.Of(ctx, s.Config, p, live, previewRows))
		note(preview.OfStream(ctx, s.Config, p, h, live, previewRows))
	}
	for _, failure := range failures {
		if failure != nil {
			report.Failures = append(report.Failures, failure.Error())
		}
	}
	return errors.Join(failures...)
}

// tryRights notes each warning once, however many pipelines share its connection.
func (r *checkReport) tryRights(ctx context.Context, all *stores.Stores, p spec.Pipeline) error {
	warnings, err := all.TryRights(ctx, p)
	for _, warning := range warnings {
		if !slices.Contains(r.Unverified, warning) {
			r.Unverified = append(r.Unverified, warning)
		}
	}
	return err
}

// reach calls a pipeline's ledger and target, and returns the live version if there is one.
func reach(ctx context.Context, p spec.Pipeline, h stores.Pipeline) (*catalog.Version, error) {
	if _, err := h.Ledger.Alerts(ctx); err != nil {
		return nil, err
	}
	target := engine.New(p, h)
	c, err := target.Catalog(ctx)
	if err == nil {
		err = target.Ping(ctx)
	}
	return c.Newest(catalog.Live), err
}

func (a *app) printCheck(out io.Writer, report checkReport) {
	for _, warning := range report.Warnings {
		fmt.Fprintln(a.stderr, "warning:", warning)
	}
	for _, warning := range report.Unverified {
		fmt.Fprintln(a.stderr, "warning:", warning)
	}
	for _, p := range report.Sources {
		if p.Rows != nil {
			fmt.Fprintf(out, "%s: %s has %s\n", p.Pipeline, printable(p.Input), checks.Rows(*p.Rows))
		} else {
			fmt.Fprintf(out, "%s: %s of %s\n", p.Pipeline, checks.Rows(int64(len(p.Values))), printable(p.Input))
		}
		rows := [][]string{p.Columns.Names(), nil}
		for _, column := range p.Columns {
			rows[1] = append(rows[1], column.Type.String())
		}
		for _, values := range p.Values {
			cells := make([]string, len(values))
			for i, v := range values {
				cells[i] = fmt.Sprintf("%.40s", v)
			}
			rows = append(rows, cells)
		}
		if len(p.Columns) > 0 {
			table(out, "  ", rows)
		}
		if p.Filtered > 0 {
			fmt.Fprintf(out, "  where left out %s near the start\n", checks.Rows(int64(p.Filtered)))
		}
		for _, invalid := range p.Invalid {
			fmt.Fprintln(out, "  invalid:", printable(invalid))
		}
	}
	if report.OK {
		fmt.Fprintln(out, a.configPath, "is fine")
	}
}
