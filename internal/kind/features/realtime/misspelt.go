package realtime

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"feeder/internal/kafka/consumer"
	"feeder/internal/kind/features"
	"feeder/internal/record"
	"feeder/internal/run/catalog"
	"feeder/internal/run/checks"
	"feeder/internal/run/dataset"
)

// misspeltKeys returns a reason for each of the batch's keys that the live baseline spells in another way.
// Such a key is not respelled, as 2.10 and 2.1 may be two entities.
func (b *batch) misspeltKeys(ctx context.Context) (map[string]string, error) {
	if b.plan.live.Realtime == nil || b.view != b.plan.views[0] {
		return nil, nil
	}
	var keys, lookalikes []string
	forms, reasons := formsOf(b.plan.live), map[string]string{}
	for i := range b.events {
		key := b.events[i].Key
		others := features.Lookalikes(b.plan.live, key)
		switch padded, undated := forms.fit(key); {
		case undated:
			reasons[key] = fmt.Sprintf("the key %q has a bare number where the baseline's keys have dates; "+
				"send the date as text, or from Debezium with its schema", key)
		case padded != key:
			others = append(others, padded)
		}
		for _, other := range others {
			keys, lookalikes = append(keys, key), append(lookalikes, other)
		}
	}
	found, err := b.inBaseline(ctx, lookalikes)
	if err != nil || len(found) == 0 {
		return reasons, err
	}
	sound, err := b.inBaseline(ctx, keys)
	for i, key := range keys {
		if found[lookalikes[i]] && !sound[key] {
			reasons[key] = fmt.Sprintf("the baseline has no key %q, but has %q; spell it alike in both", key, lookalikes[i])
		}
	}
	return reasons, err
}

// A keyForm is what a sample of the baseline's keys have in common, in one of their parts.
type keyForm struct {
	dates, digits bool
	// padding is the length of the numbers that start with a zero, or 0 if none does.
	padding int
}

type keyForms []keyForm

func formsOf(v *catalog.Version) keyForms {
	const sample = 64
	probes := v.Review.Profile.Probes
	if len(probes) == 0 {
		return nil
	}
	forms := slices.Repeat(keyForms{{dates: true, digits: true}}, len(v.Key))
	for _, probe := range checks.Spread(probes, sample) {
		parts := record.SplitKey(probe.Key, len(forms))
		for i, part := range parts[:min(len(parts), len(forms))] {
			form := &forms[i]
			form.dates = form.dates && len(part) >= len(time.DateOnly) && part[4] == '-' && part[7] == '-' && isDigits(part[:4])
			form.digits = form.digits && isDigits(part)
			if len(part) > 1 && part[0] == '0' {
				form.padding = len(part)
			}
		}
	}
	return forms
}

func isDigits(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool { return r < '0' || r > '9' })
}

// fit returns a key with its numbers padded as the baseline's are, and reports whether one of them stands for a date.
func (forms keyForms) fit(key string) (padded string, undated bool) {
	parts := record.SplitKey(key, len(forms))
	if len(parts) != len(forms) {
		return key, false
	}
	for i, part := range parts {
		switch form := forms[i]; {
		case form.dates && isDigits(strings.TrimPrefix(part, "-")):
			return key, true
		case form.digits && isDigits(part):
			bare := cmp.Or(strings.TrimLeft(part, "0"), "0")
			parts[i] = strings.Repeat("0", max(form.padding-len(bare), 0)) + bare
		}
	}
	return record.JoinKey(parts), false
}

func (b *batch) inBaseline(ctx context.Context, keys []string) (map[string]bool, error) {
	found := map[string]bool{}
	for some := range slices.Chunk(slices.Compact(slices.Sorted(slices.Values(keys))), lookupKeys) {
		entities, err := b.Store.Read(ctx, b.plan.live.ID, some)
		if errors.Is(err, dataset.ErrVersionGone) {
			return nil, fmt.Errorf("%w: the baseline was replaced while events were compared with it", consumer.ErrRestart)
		} else if err != nil {
			return nil, err
		}
		for i, entity := range entities {
			if entity.Found {
				found[some[i]] = true
			}
		}
	}
	return found, nil
}
