package cli

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"feeder/internal/catalog"
	"feeder/internal/checks"
	"feeder/internal/spec"
	"feeder/internal/status"
)

func (a *app) statusCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "status [NAME]",
		Short: "Show the live version, freshness, last run, dead letters and alerts",
		Args:  cobra.MaximumNArgs(1),
		RunE:  a.withSite(a.status),
	}
}

func (a *app) status(ctx context.Context, s site, names []string) error {
	pipelines, err := s.outlines(names)
	if err != nil {
		return err
	}
	for _, p := range pipelines {
		store, ledger, err := s.open(ctx, p)
		if err != nil {
			return err
		}
		state, err := status.Of(ctx, p, store, ledger, time.Now().UTC())
		if err != nil {
			return fmt.Errorf("%s: %w", p.Name, err)
		}
		if err := show(a, state, func(out io.Writer) { printStatus(out, state) }); err != nil {
			return err
		}
	}
	return nil
}

func printStatus(out io.Writer, s status.Pipeline) {
	fmt.Fprintf(out, "%s (%s)\n", s.Name, s.Kind)
	var rows [][]string
	add := func(label, text string) { rows = append(rows, []string{label, text}) }
	describe := func(v *status.Version) string { return v.ID + ", " + checks.Rows(v.Rows) + " from " + v.Input }
	switch {
	case s.Live == nil:
		add("live", "nothing (see: feeder run "+s.Name+")")
	case s.FreshnessSeconds == nil:
		add("live", describe(s.Live))
		add("covers", "not stated, so freshness is unknown")
	default:
		add("live", describe(s.Live))
		add("covers", "until "+timestamp(s.Live.Covers))
		add("freshness", (time.Duration(*s.FreshnessSeconds) * time.Second).String())
	}
	if s.Loading != nil {
		add("loading", s.Loading.ID+" from "+s.Loading.Input)
	}
	if s.Held != nil {
		add("held", describe(s.Held)+" (see: feeder approve "+s.Name+")")
	}
	if s.Paused {
		add("paused", "rolled back; new versions are held until one is approved")
	}
	if r := s.LastRun; r != nil {
		add("last run", timestamp(r.Times.End)+", "+string(r.Action)+": "+string(r.Outcome))
	}
	add("dead letters", humanize.Comma(s.DeadLetters))
	if len(s.Alerts) == 0 {
		add("alerts", "none")
	}
	for _, alert := range s.Alerts {
		add("ALERT", fmt.Sprintf("%s since %s: %s", alert.Name, timestamp(alert.Since), alert.Message))
	}
	table(out, "  ", rows)
}

func (a *app) versionsCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "versions NAME",
		Short: "List the versions that are kept, newest first",
		Args:  cobra.ExactArgs(1),
		RunE:  a.withPipeline(a.versions),
	}
}

func (a *app) versions(ctx context.Context, s site, p spec.Pipeline, _ []string) error {
	store, err := s.stores.Features(ctx, p.Target)
	if err != nil {
		return err
	}
	c, err := store.Catalog(ctx)
	if err != nil {
		return err
	}
	var versions []*status.Version
	rows := [][]string{{"VERSION", "STATE", "ROWS", "COVERS UNTIL", "PUBLISHED", "INPUT"}}
	for _, stored := range c.Versions {
		if v := status.Describe(&stored); v.State != catalog.Retired {
			versions = append(versions, v)
			count := humanize.Comma(v.Rows)
			if v.State == catalog.Loading {
				count = "-"
			}
			rows = append(rows, []string{v.ID, string(v.State), count, timestamp(v.Covers), timestamp(v.PublishedAt), v.Input})
		}
	}
	return showAll(a, versions, rows, "no versions (see: feeder run "+p.Name+")")
}
