package funnel

import (
	"slices"
	"testing"

	"feeder/internal/record"
	"feeder/serving/api"
)

func TestAFilterChoosesTheListsWhoseNamesListItsValue(t *testing.T) {
	conditions, problem := api.Filters{"genre": []byte(`"War"`)}.Bind(record.Schema{{Name: "genre", Type: record.String}})
	if problem != nil {
		t.Fatal(problem)
	}
	names, complete := listsMeeting(conditions[0], []string{"Drama", "Horror|War", "Drama|Horror", `["War"]`})
	if want := []string{"War", "Horror|War", `["War"]`}; !slices.Equal(names, want) || complete {
		t.Errorf("got %q, complete %v, want %q and not complete", names, complete, want)
	}
	names, complete = listsMeeting(conditions[0], []string{"Drama", "War"})
	if !slices.Equal(names, []string{"War"}) || !complete {
		t.Errorf("plain names gave %q, complete %v", names, complete)
	}
}
