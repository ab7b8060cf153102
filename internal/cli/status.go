package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"feeder/internal/fault"
	"feeder/internal/kafka/consumer"
	"feeder/internal/ops/engine"
	"feeder/internal/ops/monitor"
	"feeder/internal/ops/status"
	"feeder/internal/run/alerting"
	"feeder/internal/run/catalog"
	"feeder/internal/site/servers"
	"feeder/internal/spec"
)

func (a *app) statusCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "status [NAME]",
		Short: "Show the live version, freshness, runs, dead letters and alerts",
		Long:  "Reads the stores and Temporal, and needs no worker. If one of them cannot be read, it shows the alert \"unreadable\".",
		Args:  cobra.MaximumNArgs(1),
	}
	check := command.Flags().Bool("check", false, "exit with 1 while an alert fires")
	command.RunE = a.withSite(func(ctx context.Context, s site, names []string) error { return a.status(ctx, s, names, *check) })
	return command
}

func (a *app) status(ctx context.Context, s site, names []string, check bool) error {
	if _, err := s.outlines(names); err != nil {
		return err
	}
	watched, unwatch, err := a.observe(ctx, s)
	if err != nil {
		return err
	}
	defer unwatch()
	// A store that is down hides neither its pipeline's alerts nor the other pipelines.
	var (
		failures []error
		firing   []string
	)
	for _, state := range settled(ctx, watched, names) {
		if state.Error != "" {
			failures = append(failures, fmt.Errorf("%s: %s", state.Name, state.Error))
		}
		for _, alert := range state.Alerts {
			firing = append(firing, state.Name+" "+string(alert.Name))
		}
		failures = append(failures, show(a, state, func(out io.Writer) { printStatus(out, state, watched) }))
	}
	if check && len(firing) > 0 {
		failures = append(failures, fmt.Errorf("firing: %s", strings.Join(firing, ", ")))
	}
	return errors.Join(failures...)
}

// settled polls again, for a while, if a worker disagrees: it may be about to reload, or may have just died.
func settled(ctx context.Context, watched *monitor.Site, names []string) []status.Pipeline {
	disagrees := func(p status.Pipeline) bool {
		return slices.ContainsFunc(p.Alerts, func(alert alerting.Alert) bool { return alert.Name == alerting.Config })
	}
	for began := time.Now(); ; {
		last := time.Since(began) > servers.GoneAfter
		states := watched.Poll(ctx, names...)
		if last || !slices.ContainsFunc(states, disagrees) || !consumer.Pause(ctx, time.Second) {
			return states
		}
	}
}

func printStatus(out io.Writer, s status.Pipeline, links *monitor.Site) {
	fmt.Fprintf(out, "%s (%s)\n", s.Name, s.Kind)
	var rows [][]string
	add := func(label, text string) { rows = append(rows, []string{label, text}) }
	describe := wordingOf(s.Kind).live
	switch {
	case s.Error != "" && s.Live == nil:
		add("live", "unknown")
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
	if s.Live != nil && (s.Live.Space.Name != "" || s.Live.Space.Dimension != 0) {
		add("space", s.Live.Space.Describe())
	}
	if s.AliasServes != "" {
		add("alias", strings.TrimSpace(cmp.Or(s.Live, &status.Version{}).Alias+" serves "+s.AliasServes))
	}
	if s.Stream != nil {
		rows = append(rows, streamRows(*s.Stream)...)
	}
	if s.Cursor != nil {
		rows = append(rows, cursorRows(*s.Cursor)...)
	}
	if s.Loading != nil {
		add("loading", s.Loading.ID+" from "+s.Loading.Input)
	}
	if s.Held != nil {
		add("held", s.Held.ID+" (see: feeder approve "+s.Name+")")
	}
	if s.Paused {
		add("paused", "rolled back; new versions are held until one is approved")
	}
	if r := s.LastRun; r != nil {
		add("last run", describeLastRun(*r))
	}
	rows = append(rows, activityRows(s)...)
	add("dead letters", humanize.Comma(s.DeadLetters))
	if len(s.Alerts) == 0 && s.Error == "" {
		add("alerts", "none")
	}
	for _, alert := range s.Alerts {
		add("ALERT", fmt.Sprintf("%s since %s: %s", alert.Name, timestamp(alert.Since), alert.Message))
		add("", strings.TrimSpace(links.RunbookURL(alert.Name)+" "+links.RunURL(alert.Workflow, alert.Run)))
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
	if !p.Kind.Versioned() {
		return fault.Config.Errorf("a %s pipeline keeps no versions (see: feeder status %s)", p.Kind, p.Name)
	}
	h, err := s.stores.Of(ctx, p)
	if err != nil {
		return err
	}
	c, err := engine.New(p, h).Catalog(ctx)
	if err != nil {
		return err
	}
	versions := status.Kept(c)
	rows := [][]string{{"VERSION", "STATE", "ROWS", "COVERS UNTIL", "PUBLISHED", "INPUT"}}
	for _, v := range versions {
		count := humanize.Comma(v.Rows)
		if v.State == catalog.Loading {
			count = "-"
		}
		rows = append(rows, []string{v.ID, string(v.State), count, timestamp(v.Covers), timestamp(v.PublishedAt), v.Input})
	}
	return showAll(a, versions, rows, "no versions (see: feeder run "+p.Name+")")
}
