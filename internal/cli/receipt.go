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
)

// verdict returns the error, if any, with which a run's command ends.
func verdict(r receipt.Receipt) error {
	decide := fmt.Sprintf("(see: feeder approve %[1]s %[2]s, or feeder reject %[1]s %[2]s)", r.Pipeline, r.Version)
	switch {
	case r.Outcome == receipt.Held && r.Action == receipt.DryRun:
		return fault.Held.Errorf("a run would be held")
	case r.Outcome == receipt.Held && r.Window != nil && r.Counts.Written > 0:
		return fault.Held.Errorf("held part-way, and what passed is written %s", decide)
	case r.Outcome == receipt.Held && r.Differences != nil && r.Counts.Written > 0:
		return fault.Held.Errorf("held, but for its new blocks %s", decide)
	case r.Outcome == receipt.Held:
		return fault.Held.Errorf("held, and live data is untouched %s", decide)
	case r.Outcome == receipt.Failed, r.Outcome == receipt.Differs:
		return r.ErrorKind.Errorf("%s", printable(r.Error))
	case r.Outcome == receipt.Cancelled:
		return errors.New(r.Error)
	}
	return nil
}

func printReceipt(out io.Writer, words wording, r receipt.Receipt) {
	fmt.Fprintf(out, "%s: %s\n", r.Pipeline, words.headline(r))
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
		rows = append(rows, []string{"rows", describeCounts(words, r)})
	}
	if r.Events != nil {
		rows = append(rows, []string{"events", describeEvents(r.Events.Counts)})
	}
	if w := r.Window; w != nil && w.Late.Rows > 0 {
		rows = append(rows, []string{"late", describeLate(w.Late)})
	}
	if d := r.Differences; d != nil && d.Total() > 0 {
		found := d.String()
		if words.cursor {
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

func describeCounts(words wording, r receipt.Receipt) string {
	c := r.Counts
	parts := []string{humanize.Comma(c.Read) + " read", humanize.Comma(c.Written) + " written"}
	if r.Action == receipt.DryRun {
		parts[1] = humanize.Comma(c.Written) + " to write"
	}
	if c.Unchanged > 0 {
		parts = append(parts, humanize.Comma(c.Unchanged)+" unchanged")
	}
	if c.Filtered > 0 {
		parts = append(parts, humanize.Comma(c.Filtered)+" "+words.filtered(r))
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
