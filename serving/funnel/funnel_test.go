package funnel_test

import (
	"fmt"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"feeder/internal/kind/rule"
	"feeder/serving/api"
)

func TestAPageNamesItsVersionsAndStages(t *testing.T) {
	response := newShop(t).want(`{"user":"7","count":3,"explain":true}`, api.Normal, "1 2 3")
	if want := (map[string]string{"users": "v1", "items": "v1", "popular": "v1", "editorial": "0"}); !maps.Equal(response.Versions, want) {
		t.Errorf("the versions are %v, want %v", response.Versions, want)
	}
	var stages []string
	for _, report := range response.Explain.Stages {
		stages = append(stages, fmt.Sprint(report.Stage, "=", report.Count))
	}
	if got, want := strings.Join(stages, " "), "user=1 recall=11 filter=10 rank=0 blend=3 page=3"; got != want {
		t.Errorf("the stages are %s, want %s", got, want)
	}
}

func TestTheRankerOrdersWhatIsWithinTheQuota(t *testing.T) {
	newShop(t).want(`{"scene":"ranked","count":3}`, api.Normal, "9 8 7")
}

func TestAnItemThatTwoSourcesRecallComesFirstAndOnce(t *testing.T) {
	newShop(t).want(`{"scene":"mixed","count":6}`, api.Normal, "5 6 7 8 9 0")
}

func TestWhyNotNamesTheFilterThatDroppedAnItem(t *testing.T) {
	s := newShop(t)
	s.setRules(rule.Rule{Action: rule.Block, Item: "1"}, rule.Rule{Action: rule.BlockAuthor, Author: "a3"})
	response := s.want(`{"user":"7","count":2,"exclude":["2"],"filters":{"rating":{"gte":5}},
		"why_not":["0","1","2","3","4","5","7","99","unknown"]}`, api.Normal, "5 6")
	for id, want := range map[string]api.Drop{
		"0": api.Seen, "1": api.Blocked, "2": api.Excluded, "3": api.BlockedAuthor, "4": api.Filtered,
		"5": api.Returned, "7": api.Outscored, "99": api.NotRecalled, "unknown": api.UnknownAuthor,
	} {
		if got := response.WhyNot[id].Reason; got != want {
			t.Errorf("item %s: got %s, want %s", id, got, want)
		}
	}
}

func TestANarrowFilterMakesTheSourceGoDeeper(t *testing.T) {
	s := newShop(t)
	s.want(`{"count":3,"filters":{"rating":{"gte":90}}}`, api.Normal, "90 91 92")
	if last := s.want(`{"count":3,"filters":{"rating":{"gte":98}}}`, api.Normal, "98 99"); last.NextPage != "" {
		t.Error("a source that has run out promised another page")
	}
}

func TestPagesShowEveryItemOnce(t *testing.T) {
	const count = 30
	s, token := newShop(t), ""
	for first := 0; first < itemCount; first += count {
		var ids []string
		for id := first; id < min(first+count, itemCount); id++ {
			ids = append(ids, strconv.Itoa(id))
		}
		token = s.want(fmt.Sprintf(`{"count":%d,"page":%q}`, count, token), api.Normal, strings.Join(ids, " ")).NextPage
	}
	if token != "" {
		t.Error("the last page promised another")
	}
}

func TestPromotions(t *testing.T) {
	s := newShop(t)
	pin := func(item string, position int) rule.Rule {
		return rule.Rule{Action: rule.Pin, Item: item, Position: position}
	}
	for name, tt := range map[string]struct {
		rules []rule.Rule
		want  string
	}{
		"a pin needs no recall":          {[]rule.Rule{pin("50", 2)}, "1 50 2"},
		"a pin overrides seen":           {[]rule.Rule{pin("0", 2)}, "1 0 2"},
		"an insert does not":             {[]rule.Rule{{Action: rule.Insert, Item: "0", Position: 2}}, "1 2 3"},
		"a block overrides a pin":        {[]rule.Rule{pin("50", 2), {Action: rule.Block, Item: "50"}}, "1 2 3"},
		"so does one of the author":      {[]rule.Rule{pin("50", 2), {Action: rule.BlockAuthor, Author: "a0"}}, "1 2 3"},
		"a pin to a later page holds on": {[]rule.Rule{pin("2", 5)}, "1 3 4"},
		"another scene's rule is idle":   {[]rule.Rule{{Action: rule.Block, Item: "1", Scene: "ranked"}}, "1 2 3"},
	} {
		t.Log(name)
		s.setRules(tt.rules...)
		s.want(`{"user":"7","count":3}`, api.Normal, tt.want)
	}
}

func TestRefusals(t *testing.T) {
	s := newShop(t)
	refuses := func(body string, status int, prefix string) {
		t.Helper()
		if _, problem := s.try(body); problem == nil || problem.Status != status || !strings.HasPrefix(problem.Message, prefix) {
			t.Errorf("%s: got %v, want %d and %q", body, problem, status, prefix)
		}
	}
	refuses(`{"scene":"home"}`, http.StatusBadRequest, `scene: "home" is not one of default, mixed, ranked`)
	refuses(`{"filters":{"colour":"red"}}`, http.StatusBadRequest, "filters")
	othersPage := s.want(`{"user":"7","count":1}`, api.Normal, "1").NextPage
	refuses(fmt.Sprintf(`{"user":"8","page":%q}`, othersPage), http.StatusBadRequest, "page: ")
	s.rules = nil
	refuses(`{}`, http.StatusServiceUnavailable, "editorial: this process has never had the rules")
}
