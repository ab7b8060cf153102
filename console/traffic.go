package console

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"feeder/serving/api"
)

const (
	// The overview has room for fewCategories.
	fewCategories = 6
	allCategories = 200
)

// traffic is what feeder-serve has lately done.
type traffic struct {
	// Unset says that no feeder-serve is named, and Error why it could not be read.
	Unset bool
	Error string

	// Over is the time that the figures cover. If it is zero nothing was answered lately, and they run from the process's start.
	Over    time.Duration
	Answers float64
	// Step is the forced step, or else the lowest that had an answer lately. Degraded is the share below normal.
	Step     api.Step
	Forced   bool
	Degraded float64

	Utilisation, ShortPages float64
	Down                    []string

	Ladder, Funnel, Categories, Sources, Dropped []bar
	MoreCategories                               int
}

func (t traffic) Rate() float64 { return ratio(t.Answers, t.Over.Seconds()) }

// Troubled reports whether whoever is on call should look.
func (t traffic) Troubled() bool {
	return t.Error != "" || len(t.Down) > 0 || t.Step != "" && t.Step != api.Normal
}

// traffic covers one scene, or all if that is empty.
func (s *Serving) traffic(ctx context.Context, scene string, categories int) traffic {
	if s == nil {
		return traffic{Unset: true}
	}
	now, before, err := s.read(ctx)
	if err != nil {
		return traffic{Error: err.Error()}
	}
	return change{now, before, scene}.traffic(categories)
}

// A change is the difference between two samples of one process.
type change struct {
	now, before sample
	scene       string
}

// by returns a counter's rise for each value of its label.
func (c change) by(name string) map[string]float64 {
	rises := map[string]float64{}
	for at, value := range c.now.values {
		if rise := value - c.before.values[at]; at.name == name && rise > 0 && (c.scene == "" || at.scene == "" || at.scene == c.scene) {
			rises[at.label] += rise
		}
	}
	return rises
}

func sum(values map[string]float64) (total float64) {
	for _, value := range values {
		total += value
	}
	return total
}

func (c change) traffic(categories int) (t traffic) {
	if !c.before.at.IsZero() && len(c.by("answers_total")) > 0 {
		t.Over = max(c.now.at.Sub(c.before.at).Round(time.Second), time.Second)
	} else {
		c.before = sample{}
	}
	answers, gauges := c.by("answers_total"), change{now: c.now}
	t.Answers = sum(answers)
	t.Degraded, t.ShortPages = ratio(t.Answers-answers[string(api.Normal)], t.Answers), ratio(sum(c.by("short_pages_total")), t.Answers)
	for _, step := range api.Steps() {
		share := ratio(answers[string(step)], t.Answers)
		t.Ladder = append(t.Ladder, bar{Label: string(step), Value: percent(share), Length: share, Tone: stepTone(step)})
		if share > 0 && t.Over > 0 {
			t.Step = step
		}
	}
	for step := range gauges.by("forced_step") {
		t.Step, t.Forced = api.Step(step), true
	}
	t.Utilisation, t.Down = sum(gauges.by("utilisation")), slices.Sorted(maps.Keys(gauges.by("dependency_down")))

	left, spent, runs := c.by("candidates_total"), c.by("stage_duration_seconds_sum"), c.by("stage_duration_seconds_count")
	var stages []stage
	for _, name := range []api.Stage{api.StageUser, api.StageRecall, api.StageFilter, api.StageRank, api.StageBlend, api.StagePage} {
		if n := runs[string(name)]; n > 0 {
			stages = append(stages, stage{name, left[string(name)] / n, duration(spent[string(name)] / n)})
		}
	}
	t.Funnel = funnel(stages)

	items := c.by("items_total")
	t.Sources, t.Dropped = ranking(items, sum(items), percent, nil), ranking(c.by("dropped_total"), runs[string(api.StageFilter)], number, nil)
	t.Categories = ranking(c.by("category_items_total"), left[string(api.StagePage)], percent, c.targets())
	if t.MoreCategories = max(0, len(t.Categories)-categories); t.MoreCategories > 0 {
		t.Categories = t.Categories[:categories]
	}
	return t
}

// targets returns the categories' target shares. They belong to a scene, so a mix of scenes has none.
func (c change) targets() map[string]float64 {
	scenes := map[string]bool{}
	for at, value := range c.now.values {
		if at.name == "answers_total" && value > c.before.values[at] && (c.scene == "" || at.scene == c.scene) {
			scenes[at.scene] = true
		}
	}
	targets := map[string]float64{}
	for at, value := range c.now.values {
		if at.name == "share_target" && len(scenes) == 1 && scenes[at.scene] {
			targets[at.label] = value
		}
	}
	return targets
}

// A stage is how many candidates a part of the funnel left, and how long it took.
type stage struct {
	name api.Stage
	left float64
	took time.Duration
}

func funnel(stages []stage) (bars []bar) {
	most := 0.0
	for _, s := range stages {
		most = max(most, s.left)
	}
	for _, s := range stages {
		b := bar{Label: string(s.name), Note: lasting(s.took), Tone: busy}
		if s.name != api.StageUser {
			b.Value, b.Length = number(s.left), ratio(s.left, most)
		}
		bars = append(bars, b)
	}
	return bars
}

// ranking returns values as parts of whole: those with a target first, and then the largest.
func ranking(values map[string]float64, whole float64, format func(float64) string, targets map[string]float64) (bars []bar) {
	longest := 0.0
	for name, target := range targets {
		values[name] += 0 // one that is never shown is the furthest from its target
		longest = max(longest, target)
	}
	for _, value := range values {
		longest = max(longest, ratio(value, whole))
	}
	for _, name := range slices.SortedFunc(maps.Keys(values), func(a, b string) int {
		return cmp.Or(cmp.Compare(targets[b], targets[a]), cmp.Compare(values[b], values[a]), strings.Compare(a, b))
	}) {
		share := ratio(values[name], whole)
		b := bar{Label: name, Value: format(share), Length: ratio(share, longest), Tone: busy}
		if target, ok := targets[name]; ok {
			b.Target, b.Note = new(ratio(target, longest)), "aim "+format(target)
		}
		bars = append(bars, b)
	}
	return bars
}
