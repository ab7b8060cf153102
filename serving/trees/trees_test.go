package trees_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"feeder/serving/trees"
)

const (
	lightGBM = "testdata/lightgbm-4.7.0/"
	xgBoost  = "testdata/xgboost-3.4.1/"
)

func read(tb testing.TB, path string) []byte {
	tb.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		tb.Fatal(err)
	}
	return data
}

func decode[T any](t *testing.T, path string) (value T) {
	t.Helper()
	if err := json.Unmarshal(read(t, path), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func parse(tb testing.TB, data []byte) *trees.Model {
	tb.Helper()
	m, err := trees.Parse(data)
	if err != nil {
		tb.Fatal(err)
	}
	return m
}

// predict takes rows of numbers with spaces between them.
func predict(t *testing.T, m *trees.Model, rows []string) []float64 {
	t.Helper()
	values, scores := make([]float64, len(m.Features)*len(rows)), make([]float64, len(rows))
	for r, row := range rows {
		for f, text := range strings.Fields(row)[:min(4, len(m.Features))] {
			var err error
			if values[f*len(rows)+r], err = strconv.ParseFloat(text, 64); err != nil {
				t.Fatal(err)
			}
		}
	}
	if err := m.Predict(t.Context(), values, scores); err != nil {
		t.Fatal(err)
	}
	return scores
}

// FEEDER_TEST_MODELS names another folder that generate.py wrote, to try other versions of the libraries.
func TestPredictionsAreThoseOfTheLibraries(t *testing.T) {
	root := cmp.Or(os.Getenv("FEEDER_TEST_MODELS"), "testdata")
	shared := decode[[]string](t, filepath.Join(root, "rows.json"))
	files, _ := filepath.Glob(filepath.Join(root, "*", "predictions.json"))
	if len(files) == 0 {
		t.Fatal("no recorded predictions")
	}
	type recorded struct {
		Want  []float64
		More  []string `json:"more_rows"`
		Frame json.RawMessage
	}
	for _, file := range files {
		for name, c := range decode[map[string]recorded](t, file) {
			if c.Frame != nil {
				continue // Package rank turns categories into codes, and tests these.
			}
			dir := filepath.Dir(file)
			t.Run(filepath.Base(dir)+"/"+name, func(t *testing.T) {
				// Three copies fill more than one block.
				rows := slices.Repeat(slices.Concat(shared, c.More), 3)
				for r, got := range predict(t, parse(t, read(t, filepath.Join(dir, name))), rows) {
					if want := c.Want[r%len(c.Want)]; !(math.Abs(got-want) <= 2e-6*max(1, math.Abs(want))) {
						t.Fatalf("row [%s] scores %v, and %v in the library", rows[r], got, want)
					}
				}
			})
		}
	}
}

func TestFilesSavedOnWindowsPredictTheSame(t *testing.T) {
	rows := decode[[]string](t, "testdata/rows.json")
	for _, path := range []string{lightGBM + "forest.txt", lightGBM + "binary.txt", lightGBM + "frame.txt", xgBoost + "categorical.json"} {
		data := read(t, path)
		plain := parse(t, data)
		crlf := bytes.ReplaceAll(append(data, '\n'), []byte("\n"), []byte("\r\n"))
		wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(crlf)
		for _, saved := range [][]byte{crlf, append([]byte("\ufeff"), crlf...), wide} {
			m := parse(t, saved)
			if !slices.Equal(predict(t, m, rows), predict(t, plain, rows)) || fmt.Sprint(m.Features) != fmt.Sprint(plain.Features) {
				t.Errorf("%s is read differently when it starts %q", path, saved[:8])
			}
		}
	}
}

func TestWhatCannotBeEvaluatedIsRefusedByName(t *testing.T) {
	edit := func(path, pattern, with string) []byte {
		return regexp.MustCompile(pattern).ReplaceAll(read(t, path), []byte(with))
	}
	lgb, xgb := lightGBM+"regression.txt", xgBoost+"categorical.json"
	for _, c := range []struct {
		data []byte
		want string
	}{
		{read(t, lightGBM+"multiclass.txt"), "multiclass model is not supported"},
		{read(t, lightGBM+"linear.txt"), "linear trees is not supported"},
		{read(t, xgBoost+"multiclass.json"), "multiclass model is not supported"},
		{read(t, xgBoost+"multitarget.json"), "multi-target model is not supported"},
		{read(t, xgBoost+"gblinear.json"), `"gblinear" is not supported`},
		{read(t, xgBoost+"binary.ubj"), "UBJSON is not supported"},
		{read(t, xgBoost+"dump.json"), "dump_model is not supported"},
		{[]byte(`{"name":"tree","tree_info":[]}`), "dump_model is not supported"},
		{[]byte(`{"auc":0.8}`), "not an XGBoost model"},
		{[]byte("\x80\x04\x95"), "pickle is not supported"},
		{edit(lgb, "version=v4", "version=v5"), `"v5" is not supported`},
		{edit(lgb, "objective=regression", "objective=novel"), `"novel" is not supported`},
		{edit(xgb, "reg:squarederror", "reg:novel"), `"reg:novel" is not supported`},
		{edit(lgb, "label_index=", "bias=2\nlabel_index="), `field "bias" is not supported`},
		{edit(lgb, "shrinkage=", "scale=2\nshrinkage="), `field "scale" is not supported`},
		{edit(lgb, "objective=regression", "objective=regression log"), `field "log" is not supported`},
		{edit(lgb, `left_child=\d+`, "left_child=0"), "tree 0: it reaches a node twice"},
		{edit(lgb, `left_child=\d+`, "left_child=-99"), "a node that it does not have"},
		{edit(lgb, `split_feature=\d+`, "split_feature=4"), "feature 4 of 4"},
		{edit(lgb, `leaf_value=\S+`, "leaf_value=nan"), "not a finite number"},
		{edit(lgb, `(?s)Tree=1.*Tree=2`, "Tree=2"), "it has 2 trees"},
		{edit(xgb, `"left_children":\[1`, `"left_children":[0`), "reaches a node twice"},
		{edit(xgb, `"categories":\[\d+`, `"categories":[99999999999`), "out of range"},
		{edit(xgb, `"num_feature":"4"`, `"num_feature":"4000000000"`), "more than 65536 features"},
	} {
		if _, err := trees.Parse(c.data); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func TestANewerXGBoostIsRefusedOnlyForAFieldThatIsUnknown(t *testing.T) {
	saved := func(name, version string) string {
		return strings.Replace(string(read(t, xgBoost+name)), `"version":[3,4,1]`, `"version":`+version, 1)
	}
	for name := range decode[map[string]any](t, xgBoost+"predictions.json") {
		parse(t, []byte(saved(name, "[3,5,0]")))
	}
	for beside, path := range map[string]string{
		"version":    "scale",
		"base_score": "learner.learner_model_param.scale",
		"tree_info":  "learner.gradient_booster.model.scale",
		"offsets":    "learner.gradient_booster.model.cats.enc.scale",
		"num_nodes":  "learner.gradient_booster.model.trees.tree_param.scale",
	} {
		for version, refused := range map[string]bool{"[3,4,9]": false, "[3,5,0]": true, "[4,0,0]": true} {
			text := saved("frame.json", version)
			last := strings.LastIndex(text, strconv.Quote(beside))
			_, err := trees.Parse([]byte(text[:last] + `"scale":2,` + text[last:]))
			if (err != nil) != refused || refused && !strings.Contains(err.Error(), strconv.Quote(path)) {
				t.Errorf("%s in %s: got %v", path, version, err)
			}
		}
	}
}

func TestAFileThatIsCutShortIsRefused(t *testing.T) {
	for _, path := range []string{lightGBM + "frame.txt", xgBoost + "frame.json"} {
		data := bytes.TrimSpace(read(t, path))
		for size := range data {
			if size%17 != 0 && size < len(data)-200 {
				continue
			}
			// LightGBM's command line ends its files there.
			whole := bytes.HasSuffix(bytes.TrimSpace(data[:size]), []byte("end of parameters"))
			if _, err := trees.Parse(data[:size]); err == nil && !whole {
				t.Fatalf("%s loads from %d of its %d bytes", path, size, len(data))
			}
		}
	}
}

func TestAModelWithWrongNumbersIsRefusedOrStillPredicts(t *testing.T) {
	rows := decode[[]string](t, "testdata/rows.json")
	random := rand.New(rand.NewPCG(1, 2))
	wrong := []string{"", "0", "1", "-1", "2", "7", "-7", "0.5", "NaN", "1e99", "4294967295", "9223372036854775807", "-9223372036854775808"}
	for _, path := range []string{lightGBM + "frame.txt", xgBoost + "frame.json", "testdata/xgboost-1.7.6/stopped_estimator.json"} {
		data := read(t, path)
		numbers := regexp.MustCompile(`-?[0-9][0-9.E-]*`).FindAllIndex(data, -1)
		for range 400 {
			at := numbers[random.IntN(len(numbers))]
			m, err := trees.Parse(slices.Concat(data[:at[0]], []byte(wrong[random.IntN(len(wrong))]), data[at[1]:]))
			if err != nil {
				if !errors.Is(err, trees.ErrDamaged) && !errors.Is(err, trees.ErrUnsupported) {
					t.Fatalf("an error of neither kind: %v", err)
				}
			} else if slices.ContainsFunc(predict(t, m, rows), math.IsNaN) {
				t.Fatalf("%s predicts NaN after a change at byte %d", path, at[0])
			}
		}
	}
}

func TestPredictStopsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := parse(t, read(t, lightGBM+"binary.txt")).Predict(ctx, make([]float64, 4), make([]float64, 1)); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
