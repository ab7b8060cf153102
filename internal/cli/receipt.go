package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"feeder/internal/fault"
	"feeder/internal/run/checks"
	"feeder/internal/run/receipt"
	"feeder/internal/spec"
)

// verdict returns the error, if any, with which a run's command ends.
func verdict(r receipt.Receipt) error {
	switch {
	case r.Outcome == receipt.Held && r.Action == receipt.DryRun:
		return fault.Held.Errorf("a run would be held")
	case r.Outcome == receipt.Held && r.Window != nil && r.Counts.Written > 0:
		return fault.Held.Errorf("held part-way, and what passed is written (see: feeder approve %[1]s %[2]s, or feeder reject %[1]s %[2]s)", r.Pipeline, r.Version)
	case r.Outcome == receipt.Held && r.Differences != nil && r.Counts.Written > 0:
		return fault.Held.Errorf("held, but for its new blocks (see: feeder approve %[1]s %[2]s, or feeder reject %[1]s %[2]s)", r.Pipeline, r.Version)
	case r.Outcome == receipt.Held:
		return fault.Held.Errorf("held, and live data is untouched (see: feeder approve %[1]s %[2]s, or feeder reject %[1]s %[2]s)", r.Pipeline, r.Version)
	case r.Outcome == receipt.Failed, r.Outcome == receipt.Differs:
		return r.ErrorKind.Errorf("%s", printable(r.Error))
	case r.Outcome == receipt.Cancelled:
		return errors.New(r.Error)
	}
	return nil
}

func syncHeadline(r receipt.Receipt) string {
	switch {
	case r.Outcome == receipt.Published && r.Window.Rebuilt:
		return "published a new index, " + r.Version
	case r.Outcome == receipt.Published:
		return "synced " + checks.Rows(r.Counts.Written)
	case r.Outcome == receipt.Unchanged:
		return "nothing has changed"
	}
	return strings.Replace(headline(r), " version ", " ", 1)
}

func rulesHeadline(r receipt.Receipt) string {
	if r.Outcome == receipt.Held || r.Outcome == receipt.Rejected {
		return strings.Replace(headline(r), " version ", " snapshot ", 1)
	}
	return strings.Replace(headline(r), " version ", " revision ", 1)
}

func headline(r receipt.Receipt) string {
	switch r.Outcome {
	case receipt.Matches:
		return "the target matches the source"
	case receipt.Differs:
		return "the target differs from the source"
	case receipt.Repaired:
		return "repaired"
	case receipt.Published:
		return "published version " + r.Version
	case receipt.Unchanged:
		if r.Events != nil && r.Events.Counts.Written > 0 {
			return "applied events to version " + r.Version
		}
		return "nothing to do: version " + r.Version + " is live"
	case receipt.Passed:
		return "dry run: every check passed"
	case receipt.Held:
		if r.Action == receipt.DryRun {
			return "dry run: a check failed"
		}
		return "held version " + r.Version
	case receipt.Rejected:
		return "rejected version " + r.Version
	case receipt.RolledBack:
		return "rolled back to version " + r.Version + "; new versions are held until one is approved"
	default:
		if r.Step == "" || r.Step == string(spec.StepPrepare) {
			return "nothing was done"
		}
		return string(r.Outcome) + " in step " + r.Step
	}
}

func printReceipt(out io.Writer, kind spec.Kind, r receipt.Receipt) {
	var title func(receipt.Receipt) string
	switch kind {
	case spec.Tags:
		title = syncHeadline
	case spec.Rules:
		title = rulesHeadline
	default:
		title = headline
	}
	fmt.Fprintf(out, "%s: %s\n", r.Pipeline, title(r))
	var rows [][]string
	if r.Input != "" {
		rows = append(rows, []string{"input", r.Input})
	}
	if !r.Covers.IsZero() {
		rows = append(rows, []string{"covers", "until " + timestamp(r.Covers)})
	}
	if w := r.Window; w != nil && r.Action == receipt.Run {
		rows = append(rows, []string{"read from", cmp.Or(w.From.String(), "the start")})
	}
	if w := r.Window; w != nil && !w.Cursor.IsZero() {
		rows = append(rows, []string{"cursor", w.Cursor.String()})
	}
	if r.Counts.Read > 0 {
		rows = append(rows, []string{"rows", describeCounts(kind, r)})
	}
	if r.Events != nil {
		rows = append(rows, []string{"events", describeEvents(r.Events.Counts)})
	}
	if w := r.Window; w != nil && w.Late.Rows > 0 {
		rows = append(rows, []string{"late", describeLate(w.Late)})
	}
	if d := r.Differences; d != nil && d.Total() > 0 {
		found := d.String()
		if kind == spec.Tags {
			found += fmt.Sprintf("; %d came later than the overlap, and %d after the cursor", d.Late, d.Pending)
		}
		rows = append(rows, []string{"found", found})
		if len(d.Examples) > 0 {
			rows = append(rows, []string{"such as", strings.Join(d.Examples, ", ")})
		}
	}
	if len(r.Findings) > len(r.Findings.Failed()) {
		rows = append(rows, []string{"checks", r.Findings.Summary() + " (--json lists them)"})
	}
	rows = append(rows, []string{"took", r.Times.End.Sub(r.Times.Start).Round(10 * time.Millisecond).String()})
	table(out, "  ", rows)

	shown := r.Findings.Failed()
	if r.Action == receipt.DryRun {
		shown = r.Findings
	}
	if len(shown) > 0 {
		fmt.Fprintln(out)
		printFindings(out, shown)
	}
}

func describeCounts(kind spec.Kind, r receipt.Receipt) string {
	c := r.Counts
	parts := []string{humanize.Comma(c.Read) + " read", humanize.Comma(c.Written) + " written"}
	if r.Action == receipt.DryRun {
		parts[1] = humanize.Comma(c.Written) + " to write"
	}
	if c.Unchanged > 0 {
		parts = append(parts, humanize.Comma(c.Unchanged)+" unchanged")
	}
	if c.Filtered > 0 {
		parts = append(parts, humanize.Comma(c.Filtered)+" "+whyFiltered(kind, r))
	}
	if c.Superseded > 0 {
		parts = append(parts, humanize.Comma(c.Superseded)+" superseded")
	}
	switch invalid := humanize.Comma(c.DeadLettered); {
	case c.DeadLettered == 0:
	case r.Action == receipt.DryRun:
		parts = append(parts, invalid+" invalid")
	case r.Action == receipt.Realtime:
		parts = append(parts, invalid+" set aside")
	default:
		parts = append(parts, fmt.Sprintf("%s dead-lettered (see: feeder dlq list %s)", invalid, r.Pipeline))
	}
	if r.Resumed > 0 {
		parts = append(parts, "resumed after "+humanize.Comma(r.Resumed))
	}
	return strings.Join(parts, ", ")
}

func whyFiltered(kind spec.Kind, r receipt.Receipt) string {
	switch {
	case kind == spec.Lists && r.Outcome == receipt.Differs:
		return "filtered, beyond the top, or in a list that differs"
	case kind == spec.Lists:
		return "filtered or beyond the top"
	case r.Action == receipt.Realtime, kind == spec.Rules && r.Outcome != receipt.Differs:
		return "passed over"
	case r.Differences != nil:
		return "found to differ"
	case r.Window != nil && !r.Window.From.IsZero():
		return "filtered or before the window"
	}
	return "filtered"
}

func describeLate(late receipt.Late) string {
	return fmt.Sprintf("%s, up to %s behind the cursor (%s of the overlap)", checks.Rows(late.Rows), late.Behind, late.Share)
}

func printFindings(out io.Writer, findings checks.Findings) {
	rows := [][]string{{"", "CHECK", "EXPECTED", "FOUND"}}
	marks := map[checks.Result]string{checks.Passed: "ok", checks.Failed: "FAIL", checks.Approved: "approved", checks.Measured: "measured"}
	for _, f := range findings {
		rows = append(rows, []string{marks[f.Result()], f.Name(), f.Expected, f.Found})
	}
	table(out, "  ", rows)
}
