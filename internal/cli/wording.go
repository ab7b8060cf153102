package cli

import (
	"strings"

	"github.com/dustin/go-humanize/english"

	"feeder/internal/ops/status"
	"feeder/internal/run/checks"
	"feeder/internal/run/receipt"
	"feeder/internal/spec"
)

// A wording is how the output speaks of one kind of pipeline.
type wording struct {
	// live describes what is live, headline how a run ended, and filtered the rows that it counts as filtered.
	live     func(*status.Version) string
	headline func(receipt.Receipt) string
	filtered func(receipt.Receipt) string
	// cursor says that a difference is told by where it lies from the cursor.
	cursor bool
}

func wordingOf(kind spec.Kind) wording {
	w := wording{headline: headline, filtered: filteredRows}
	w.live = func(v *status.Version) string { return v.ID + ", " + checks.Rows(v.Rows) + " from " + v.Input }
	switch kind {
	case spec.Tags:
		w.live = func(v *status.Version) string {
			return v.ID + ", " + checks.Rows(v.Rows) + " under the alias " + v.Alias
		}
		w.headline, w.cursor = syncHeadline, true
	case spec.Rules:
		w.live = func(v *status.Version) string {
			return "revision " + v.ID + ", " + english.Plural(int(v.Rows), "rule", "")
		}
		w.headline, w.filtered = rulesHeadline, filteredRules
	case spec.Lists:
		w.live = func(v *status.Version) string {
			return v.ID + ", " + checks.Rows(v.Rows) + " ranked into " + english.Plural(int(v.Lists), "list", "") + " from " + v.Input
		}
		w.filtered = filteredItems
	default:
	}
	return w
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

func filteredRows(r receipt.Receipt) string {
	switch {
	case r.Action == receipt.Realtime:
		return "passed over"
	case r.Differences != nil:
		return "found to differ"
	case r.Window != nil && !r.Window.From.IsZero():
		return "filtered or before the window"
	}
	return "filtered"
}

func filteredRules(r receipt.Receipt) string {
	if r.Outcome == receipt.Differs {
		return filteredRows(r)
	}
	return "passed over"
}

func filteredItems(r receipt.Receipt) string {
	if r.Outcome == receipt.Differs {
		return "filtered, beyond the top, or in a list that differs"
	}
	return "filtered or beyond the top"
}
