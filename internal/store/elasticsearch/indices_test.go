package elasticsearch_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"feeder/internal/fault"
	"feeder/internal/kind/tags/docstore"
	"feeder/internal/store/elasticsearch"
)

func TestNamesNeverCollide(t *testing.T) {
	f := newFixture(t)
	long := strings.Repeat("é", 200)
	names := []string{"movie-tags", "movie_tags", "Movie-tags", "~4dovie-tags", "movie-tags." + first, `a */\?"<>|,#:%+`, long + "1", long + "2"}
	for _, name := range names {
		_, err := f.open("http://"+f.address, name).Create(t.Context(), first, name, nil)
		must(t, err)
	}
	for _, name := range names {
		indices, err := f.open("http://"+f.address, name).Indices(t.Context())
		if err != nil || len(indices) != 1 || indices[0].Shape != name {
			t.Errorf("%s: got %+v, %v", name, indices, err)
		}
	}
	same(t, elasticsearch.New(nil, "eu_1", "movie-tags").Alias(), "feeder.eu_1.movie-tags")
	same(t, elasticsearch.New(nil, "a.b", "C").Alias(), "feeder.a~2eb.~43")
}

func TestRecreatedIndexIsNotOurs(t *testing.T) {
	for _, name := range []string{"bare", "copied"} {
		t.Run(name, func(t *testing.T) {
			f, definition := liveFixture(t), ""
			if old := f.send("GET /"+f.index(first), "").Map()[f.index(first)]; name == "copied" {
				definition = fmt.Sprintf(`{"mappings":%s,"aliases":%s}`, old.Get("mappings").Raw, old.Get("aliases").Raw)
			}
			f.send("DELETE /"+f.index(first), "")
			f.send("PUT /"+f.index(first), definition)
			if name == "bare" {
				f.WantGone(first)
			}
			same(t, f.Live(), map[string]bool{})
			if _, _, err := f.Get(t.Context(), nil); !errors.Is(err, docstore.ErrNothingLive) {
				t.Errorf("Get: %v", err)
			}
			_, err := f.Create(t.Context(), first, "shape", nil)
			wantError(t, err, fault.Refused, "another index")

			f.Prepare(second)
			must(t, f.Switch(t.Context(), "", second))
			must(t, f.Drop(t.Context(), first))
			same(t, f.send("GET /_alias/"+f.Alias(), "").Get("@keys").Raw, `["`+f.index(second)+`"]`)
			f.send("GET /"+f.index(first), "")
		})
	}
}

func TestInterruptedCreateIsFinished(t *testing.T) {
	f := newFixture(t)
	_, err := f.through("_mapping", always(http.StatusBadGateway, "")).Create(t.Context(), first, "shape", nil)
	wantError(t, err, transient, "502")
	same(t, f.Live(), map[string]bool{first: false})
	index, err := f.Create(t.Context(), first, "shape", nil)
	must(t, err)
	same(t, f.send("GET /"+f.index(first)+"/_mapping", "").Get("*.mappings._meta.feeder.uuid").Str, index.UUID)
}

func TestNewerFormatIsRefused(t *testing.T) {
	f := liveFixture(t)
	f.send("PUT /"+f.index(first)+"/_mapping", `{"_meta":{"feeder":{"format":2,"id":{"new":"form"}}}}`)
	_, err := f.Indices(t.Context())
	wantError(t, err, fault.Refused, "upgrade")
}

func TestPlainIndexWithDocumentsKeepsItsName(t *testing.T) {
	f := newFixture(t)
	f.Prepare(first)
	f.send("PUT /"+f.Alias()+"/_doc/1", `{"theirs":true}`)
	wantError(t, f.Switch(t.Context(), "", first), fault.Refused, "holds 1 documents")
	f.send("GET /"+f.Alias()+"/_doc/1", "")
}

func TestSwitchRace(t *testing.T) { switchRace(t, newFixture(t)) }

// switchRace lets a rival switch between the loser's look at the alias and its request.
func switchRace(t *testing.T, f *fixture) {
	t.Helper()
	f.Prepare(first, second, third)
	race := func(from, rival, to string) error {
		return f.through("_aliases", func(body string, forward func(string) answer) answer {
			if err := f.Switch(t.Context(), from, rival); err != nil {
				t.Error(err)
			}
			return forward(body)
		}).Switch(t.Context(), from, to)
	}
	wantError(t, race("", first, second), fault.Superseded, "expected nothing to be live")
	same(t, f.Live(), map[string]bool{first: true, second: false, third: false})
	wantError(t, race(first, second, third), fault.Superseded, "found "+second)
	same(t, f.Live(), map[string]bool{first: false, second: true, third: false})
	must(t, race(second, third, third))
	same(t, f.Live(), map[string]bool{first: false, second: false, third: true})
}

func TestGetFollowsASwitch(t *testing.T) {
	f := liveFixture(t)
	f.Prepare(second)
	f.Publish(first, 1, movie("1", "Old"))
	f.Publish(second, 2, movie("2", "New"))
	for key, want := range map[string]bool{"1": false, "2": true} {
		var once sync.Once
		store := f.through("_search", func(body string, forward func(string) answer) answer {
			once.Do(func() {
				if err := f.Switch(t.Context(), first, second); err != nil {
					t.Error(err)
				}
			})
			return forward(body)
		})
		id, entities, err := store.Get(t.Context(), []string{key})
		if err != nil || id != second || entities[0].Found != want {
			t.Errorf("key %s: got %s %+v %v", key, id, entities, err)
		}
		must(t, f.Switch(t.Context(), second, first))
	}
}
