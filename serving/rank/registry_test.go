package rank

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidwall/gjson"

	"feeder/internal/blob"
	"feeder/internal/spec"
)

// constant is a LightGBM model that needs the features and gives every item the score.
func constant(score int, features ...string) string {
	return fmt.Sprintf("tree\nversion=v4\nnum_class=1\nnum_tree_per_iteration=1\nmax_feature_idx=%d\nfeature_names=%s\n\n"+
		"Tree=0\nnum_leaves=1\nnum_cat=0\nleaf_value=%d\n\nend of trees\n\nparameters:\nend of parameters\n",
		len(features)-1, strings.Join(features, " "), score)
}

// watched is a registry whose files count their reads and can fail, and whose log is kept.
type watched struct {
	blob.Local
	Ranker
	t     *testing.T
	opens atomic.Int64
	down  atomic.Bool
	mu    sync.Mutex
	log   strings.Builder
}

func watch(t *testing.T, dir, pattern, marker string) *watched {
	t.Helper()
	w := &watched{t: t}
	scene := spec.Scene{Rank: spec.Rank{Model: spec.Source{File: filepath.Join(dir, pattern), Root: dir, Marker: marker}}}
	w.Ranker = must(newRegistry(t.Context(), w, scene, slog.New(slog.NewTextHandler(w, nil))))
	return w
}

func (w *watched) Open(ctx context.Context, path string) (blob.File, error) {
	w.opens.Add(1)
	return w.Local.Open(ctx, path)
}

func (w *watched) Stat(ctx context.Context, path string) (blob.Info, error) {
	if w.down.Load() {
		return blob.Info{}, errors.New("storage is down")
	}
	return w.Local.Stat(ctx, path)
}

func (w *watched) Write(line []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.log.Write(line)
}

func (w *watched) logged(text string) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return strings.Count(w.log.String(), text)
}

// poll lets a few polls pass on synctest's clock.
func poll() {
	time.Sleep(3 * pollEvery)
	synctest.Wait()
}

func (w *watched) expect(in *Input, name string, score float64) {
	w.t.Helper()
	got, err := w.Rank(w.t.Context(), in)
	if err != nil || got.Model != name || got.Scores[0] != score || got.ModelTime.IsZero() {
		w.t.Fatalf("got %+v, %v; want %s scoring %v", got, err, name, score)
	}
}

func TestARegistryFollowsItsVersions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		w := watch(t, dir, "models", "_SUCCESS")
		_, err := w.Rank(t.Context(), shop())
		wantUnfit(t, err, "no model")

		write(dir, "models/v9/model.txt", constant(9, "price"))
		write(dir, "models/v9/metrics.json", "{}")
		write(dir, "models/v9/_SUCCESS", "")
		write(dir, "models/v10/ranker.lgb", constant(10, "price"))
		poll()
		w.expect(shop(), "v9", 9)
		write(dir, "models/v10/_SUCCESS", "")
		poll()
		w.expect(shop(), "v10", 10)

		// Neither a broken newer version nor a broken copy over the one in use takes its place.
		write(dir, "models/v11/model.json", `{"learner":`)
		write(dir, "models/v11/_SUCCESS", "")
		write(dir, "models/v10/ranker.lgb", constant(12, "price")[:100])
		poll()
		opens := w.opens.Load()
		poll()
		w.expect(shop(), "v10", 10)
		if w.opens.Load() != opens || w.logged("cannot load") != 2 {
			t.Errorf("%d more reads of unchanged files, and %d warnings", w.opens.Load()-opens, w.logged("cannot load"))
		}
		write(dir, "models/v10/ranker.lgb", constant(12, "price"))
		poll()
		w.expect(shop(), "v10", 12)

		w.down.Store(true)
		poll()
		w.expect(shop(), "v10", 12)
		w.down.Store(false)

		must(0, os.RemoveAll(filepath.Join(dir, "models/v10")))
		poll()
		w.expect(shop(), "v9", 9)
		must(0, os.RemoveAll(filepath.Join(dir, "models")))
		poll()
		_, err = w.Rank(t.Context(), shop())
		wantUnfit(t, err, "no model")
	})
}

func TestAfterAFeaturesRollbackTheNewestModelThatFitsIsUsed(t *testing.T) {
	dir := t.TempDir()
	write(dir, "1.txt", constant(1, "price"))
	write(dir, "2.txt", constant(2, "price"))
	for v := 3; v <= 20; v++ {
		write(dir, fmt.Sprint(v, ".txt"), constant(v, "price", "user.age"))
	}
	w := watch(t, dir, "", "")
	if loaded := len(*w.Ranker.(*registry).models.Load()); loaded != 2 {
		t.Errorf("%d models are loaded, and only 2 can ever be chosen", loaded)
	}
	w.expect(shop(), "20.txt", 20)
	for _, user := range []string{"", "city:string", "age:string"} {
		in := shop()
		in.User = Row{Schema: schemaOf(user)}
		w.expect(in, "2.txt", 2)
	}
	unknownUser := shop()
	unknownUser.User.Values = nil
	w.expect(unknownUser, "20.txt", 20)
	_, err := w.Rank(t.Context(), &Input{})
	wantUnfit(t, err, `20.txt, needs feature "price"`)
}

func TestAnOlderModelIsKeptForCategoriesOfAnotherType(t *testing.T) {
	dir := t.TempDir()
	for i, categories := range []string{`[1, 2]`, `["north", "south"]`} {
		write(dir, fmt.Sprint(i, "/model.txt"), constant(i, "region"))
		write(dir, fmt.Sprint(i, "/", declarationFile), `{"categories": {"region": `+categories+`}}`)
	}
	w := watch(t, dir, "", "")
	w.expect(&Input{ItemSchema: schemaOf("region:string"), Items: []Item{{}}}, "1", 1)
	w.expect(&Input{ItemSchema: schemaOf("region:int64"), Items: []Item{{}}}, "0", 0)
}

func TestLayoutsOfARegistry(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a[1]")
	for i, name := range []string{
		"flat/v1.txt", "flat/v1.1.txt", "flat/v2.txt.tmp", "flat/.v3.txt",
		"runs/dt=9/out/model.txt", "runs/dt=10/out/model.txt", "runs/dt=9/out/DONE", "runs/notes",
	} {
		write(dir, name, constant(i, "p"))
		write(filepath.Dir(filepath.Join(dir, name)), declarationFile, `{"features": {"p": "price"}}`)
	}
	watch(t, dir, "flat/v1.txt", "DONE").expect(shop(), "v1.txt", 0)
	watch(t, dir, "flat", "DONE").expect(shop(), "v1.1.txt", 1)
	watch(t, dir, "runs/dt=*/out", "").expect(shop(), "dt=10/out", 5)
	watch(t, dir, "runs/*/out/model.txt", "DONE").expect(shop(), "dt=9/out/model.txt", 4)
}

func TestCategoriesScoreAsInPandas(t *testing.T) {
	for _, c := range []struct{ dir, name, declared string }{
		{"lightgbm-3.3.5/", "frame.txt", "{}"},
		{"lightgbm-4.7.0/", "frame.txt", "\ufeff{\r\n\"features\": [\"item.genre\", \"item.price\", \"shop\"]}\r\n"},
		{"xgboost-3.4.1/", "frame_accents.json", "{}"},
		{"xgboost-3.2.0/", "frame.json", `{"features": {"1": "item.price"}}`},
		{"xgboost-3.2.0/", "frame_accents.json", `{"categories": {"genre": ["comédie", "drama", "comedy", "sci-fi", "horror", "western"]}}`},
	} {
		dir := t.TempDir()
		write(dir, "v1/"+c.name, fixture(c.dir+c.name))
		write(dir, "v1/"+declarationFile, c.declared)
		recorded := gjson.Get(fixture(c.dir+"predictions.json"), gjson.Escape(c.name))
		r := ranker(t, spec.Rank{Model: spec.Source{File: dir}})
		for _, shopType := range []string{"int64", "float", "string"} {
			in := &Input{ItemSchema: schemaOf("genre:string price:float shop:" + shopType)}
			for _, row := range recorded.Get("frame").Array() {
				// A category that training never saw is a missing one.
				in.Items = append(in.Items, Item{Values: rowOf(in.ItemSchema, strings.Replace(row.Raw, "null", `"opera"`, 1))})
			}
			got := must(r.Rank(t.Context(), in))
			for i, want := range recorded.Get("want").Array() {
				if math.Abs(got.Scores[i]-want.Float()) > 1e-5 {
					t.Errorf("%s%s scores %v as %v, and the library as %v", c.dir, c.name, in.Items[i].Values, got.Scores[i], want)
				}
			}
			if got.Cells != 90 || got.Missing != 4 {
				t.Errorf("%d of %d values are missing", got.Missing, got.Cells)
			}
		}
	}
}

func TestAVersionThatCannotBeUsedSaysWhy(t *testing.T) {
	type files = map[string]string
	named := constant(1, "price")
	for want, version := range map[string]files{
		"feature 0 has no name":       {"model.txt": fixture("lightgbm-4.7.0/stopped_unnamed.txt")},
		"those of only 0 can be read": {"model.txt": fixture("lightgbm-4.7.0/ordered.txt")},
		"those of only 1 can be read": {"model.json": fixture("xgboost-3.2.0/frame_accents.json")},
		"trained on 2 columns":        {"model.json": fixture("xgboost-1.7.6/frame_dart.json")},
		"must be a number":            {"model.txt": named, declarationFile: `{"missing": [0, null]}`},
		"pickle is not supported":     {"model.pkl": "\x80\x04", "metrics.json": "{}"},
		"both a.txt and b.txt":        {"a.txt": named, "b.txt": named},
		"not one of the model's":      {"model.txt": named, declarationFile: `{"features": {"prise": "item.price"}}`},
		"lists 2 features":            {"model.txt": named, declarationFile: `{"features": ["a", "b"]}`},
		"unknown field":               {"model.txt": named, declarationFile: `{"price": "item.price"}`},
		"unexpected EOF":              {"model.txt": named, declarationFile: `{"features": `},
		"at most 256 MiB":             {"huge": ""},
	} {
		dir := t.TempDir()
		for name, text := range version {
			write(dir, "v1/"+name, text)
			if name == "huge" {
				must(0, os.Truncate(filepath.Join(dir, "v1/huge"), maxFileBytes+1))
			}
		}
		w := watch(t, dir, "", "")
		if _, err := w.Rank(t.Context(), shop()); !errors.Is(err, ErrUnfit) || w.logged(want) != 1 {
			t.Errorf("got %v, and no %q in:\n%s", err, want, w.log.String())
		}
	}
}
