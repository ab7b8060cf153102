package pumpkin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"feeder/internal/kind/rule"
	"feeder/internal/spec"
	"feeder/serving/api"
	"feeder/serving/fallback"
)

// keepChecking checks more often while checks fail, so that a start or a recovery shows soon.
func (p *pumpkin) keepChecking(ctx context.Context) {
	failing, thin := false, false
	// The first refresh has a moment to arrive, so that a healthy start logs no failure.
	for sleep(ctx, min(p.Pumpkin.Check, retryPause)); ctx.Err() == nil; {
		var err error = errUnready
		if rules := p.rules.Load(); rules != nil {
			lists := p.chainLists()
			err = p.check(lists, p.Pumpkin.Fixed, rules.Set)
			left := p.fixedLeft(lists, rules.Set)
			p.metrics.fixedLeft.Record(ctx, int64(left))
			if left < api.DefaultCount && !thin {
				p.log.Warn("the fixed list alone does not fill a page: lengthen serving.pumpkin.fixed", "left", left, "page", api.DefaultCount)
			}
			thin = left < api.DefaultCount
		}
		p.metrics.checked(ctx, err == nil)
		switch {
		case err != nil && !failing:
			p.log.Error("the self-check fails", "error", err)
		case err == nil && failing:
			p.log.Info("the self-check passes")
		}
		if failing = err != nil; failing {
			sleep(ctx, min(p.Pumpkin.Check, retryPause))
		} else {
			sleep(ctx, p.Pumpkin.Check)
		}
	}
}

func (p *pumpkin) scenes() []string {
	if len(p.Scenes) == 0 {
		return []string{spec.DefaultScene}
	}
	return slices.Sorted(maps.Keys(p.Scenes))
}

// check asks for a visitor's first two pages in each scene, by the path that answers requests.
func (p *pumpkin) check(lists *fallback.Lists, fixed []spec.FixedItem, rules *rule.Set) error {
	for _, scene := range p.scenes() {
		if err := p.checkScene(lists, fixed, rules, scene); err != nil {
			return fmt.Errorf("scene %s: %w", scene, err)
		}
	}
	return nil
}

func (p *pumpkin) checkScene(lists *fallback.Lists, fixed []spec.FixedItem, rules *rule.Set, scene string) error {
	request, began := api.Request{Count: api.DefaultCount, Scene: scene}, time.Now()
	first, problem := p.answerFrom(lists, fixed, rules, request, down)
	switch {
	case problem != nil:
		return problem
	case len(first.Items) < request.Count:
		return fmt.Errorf("the first page has %d of %d items (see: serving.pumpkin.fixed)", len(first.Items), request.Count)
	case first.NextPage == "":
		return errors.New("the first page has no token")
	}
	request.Page = first.NextPage
	second, problem := p.answerFrom(lists, fixed, rules, request, down)
	if problem != nil {
		return problem
	}
	authors := authorsOf(lists, fixed)
	shown := map[string]bool{}
	for _, item := range slices.Concat(first.Items, second.Items) {
		if shown[item.ID] {
			return fmt.Errorf("item %q is shown twice", item.ID)
		}
		shown[item.ID] = true
		// A block may start or end while the check runs.
		author := authors[item.ID]
		if rules != nil && rules.Blocks(item.ID, author, scene, began) && rules.Blocks(item.ID, author, scene, time.Now()) {
			return fmt.Errorf("item %q is blocked", item.ID)
		}
	}
	return nil
}

func authorsOf(lists *fallback.Lists, fixed []spec.FixedItem) map[string]string {
	authors := map[string]string{}
	for _, item := range fixed {
		authors[item.ID] = item.Author
	}
	for _, item := range slices.Concat(slices.Collect(maps.Values(lists.Known)), lists.Picks, lists.Popular) {
		authors[item.ID] = item.Author
	}
	return authors
}

// fixedLeft counts the fixed list's items that may be shown, in the scene that has fewest.
func (p *pumpkin) fixedLeft(lists *fallback.Lists, rules *rule.Set) int {
	fixed := p.Pumpkin.Fixed
	isFixed := make(map[string]bool, len(fixed))
	for _, item := range fixed {
		isFixed[item.ID] = true
	}
	alone := &fallback.Lists{Known: lists.Known, Deleted: lists.Deleted, HasAuthors: lists.HasAuthors}
	left := len(fixed)
	for _, scene := range p.scenes() {
		ask := fallback.Ask{Request: api.Request{Scene: scene}, Rules: rules, Now: time.Now(), Skip: func(id string) bool { return !isFixed[id] }}
		items, _ := fallback.Fill(alone, fixed, ask, len(fixed)) // only a filter can be a problem
		left = min(left, len(items))
	}
	return left
}
