package funnel_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"feeder/internal/kind/rule"
	"feeder/serving/api"
	"feeder/serving/funnel"
	"feeder/serving/rank"
	"feeder/serving/recall"
)

// errDown has an address, which no client may see.
var errDown = errors.New("dial 127.0.0.1:1: refused")

// blockingShop blocks item 1, and the author of item 2.
func blockingShop(t *testing.T) *shop {
	t.Helper()
	s := newShop(t)
	s.setRules(rule.Rule{Action: rule.Block, Item: "1"}, rule.Rule{Action: rule.BlockAuthor, Author: "a2"})
	return s
}

func TestASourceThatFailsLeavesTheOthers(t *testing.T) {
	s := blockingShop(t)
	local := s.Recaller
	s.Recaller = recallFunc(func(ctx context.Context, asks []recall.Ask) ([]recall.Found, error) {
		found, err := local.Recall(ctx, asks)
		for i, ask := range asks {
			if ask.Version.Pipeline == "popular" {
				found[i] = recall.Found{Trouble: "timed out"}
			}
		}
		return found, err
	})
	response := s.want(`{"scene":"mixed","count":3}`, api.Partial, "5 6 7")
	wantReason(t, response, "popular: timed out")
	if version, named := response.Versions["popular"]; named {
		t.Errorf("the answer names %s of the source that gave nothing", version)
	}
}

func TestWithoutCandidatesTheFallbackCacheAnswers(t *testing.T) {
	s := blockingShop(t)
	s.Recaller = recallFunc(func(context.Context, []recall.Ask) ([]recall.Found, error) { return nil, errDown })
	wantReason(t, s.want(`{"user":"7","count":3}`, api.Emergency, "3 4 5"), "candidates: cannot be read")
	s.want(`{"scene":"ranked","count":3}`, api.Emergency, "9 8 7")
}

func TestWithoutARankerTheRecallOrderStands(t *testing.T) {
	s := blockingShop(t)
	s.Ranker = rankFunc(func(context.Context, *funnel.Job) (rank.Result, error) { return rank.Result{}, errDown })
	wantReason(t, s.want(`{"scene":"ranked","count":3}`, api.Unranked, "0 3 4"), "ranker: cannot be read")
}

func TestWithoutItemFeaturesTheFallbackCacheKnowsAuthorsAndAttributes(t *testing.T) {
	s := blockingShop(t)
	s.Item.Features = "unpublished"
	wantReason(t, s.want(`{"scene":"ranked","count":3}`, api.Unranked, "0 3 4"), "unpublished: nothing is published")
	s.want(`{"count":3,"filters":{"rating":{"gte":11}}}`, api.Unranked, "11 13 14")
	s.want(`{"count":3,"filters":{"colour":"red"}}`, api.Unranked, "")
}

func TestAMissingColumnThatShapesThePageIsNotNormal(t *testing.T) {
	s := newShop(t)
	s.User.Seen = "watched"
	wantReason(t, s.want(`{"user":"7","count":2}`, api.Partial, "0 1"), `users: this version has no column "watched"`)
}

func TestAnAuthorBlockThatCannotApplyIsNotNormal(t *testing.T) {
	s := blockingShop(t)
	s.Item.Author = ""
	response := s.want(`{"count":2}`, api.Partial, "0 2")
	wantReason(t, response, "a rule blocks an author, and cannot be applied (see: serving.item.author)")
}

func TestARetiredVersionMakesTheRequestStartOverOnce(t *testing.T) {
	s := newShop(t)
	gone := funnel.GoneError{TroubleError: "items: its version is no longer in the store"}
	local := s.Ranker
	var asked []string
	s.Ranker = rankFunc(func(ctx context.Context, job *funnel.Job) (rank.Result, error) {
		asked = append(asked, job.Items.ID)
		if job.Items.ID == "v1" {
			s.publishItems("v2")
			return rank.Result{}, gone
		}
		return local.Rank(ctx, job)
	})
	response := s.want(`{"scene":"ranked","count":2}`, api.Normal, "9 8")
	if !slices.Equal(asked, []string{"v1", "v2"}) || response.Versions["items"] != "v2" {
		t.Errorf("the ranker was asked for %q, and the answer names %v", asked, response.Versions)
	}

	calls := 0
	s.Ranker = rankFunc(func(context.Context, *funnel.Job) (rank.Result, error) {
		calls++
		return rank.Result{}, gone
	})
	s.want(`{"scene":"ranked","count":2}`, api.Unranked, "0 1")
	if calls != 2 {
		t.Errorf("the ranker was called %d times, want 2", calls)
	}
}

func TestEveryForcedStepKeepsTheBlocks(t *testing.T) {
	s := blockingShop(t)
	for _, step := range api.Steps() {
		s.Ladder.Force(step)
		s.want(`{"count":3}`, step, "0 3 4")
	}
}

func TestARequestPastTheLimitGetsTheLists(t *testing.T) {
	s := blockingShop(t)
	s.Ladder.Limit(1, 0)
	s.Ladder.Enter()
	wantReason(t, s.want(`{"scene":"ranked","count":3}`, api.Pumpkin, "0 3 4"), "the load is past the limit")
}
