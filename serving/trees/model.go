// Package trees reads LightGBM's text models and XGBoost's JSON models, and predicts what they would.
package trees

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"regexp"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Every error of Parse wraps one of these.
var (
	ErrUnsupported = errors.New("not supported")
	ErrDamaged     = errors.New("the model is damaged or incomplete")
)

const maxFeatures = 1 << 16

// Feature is one input of a model.
type Feature struct {
	Name string
	// Categories is nil unless the file lists them.
	Categories Categories
}

// Model is an ensemble with one output. It is used concurrently.
type Model struct {
	Features []Feature
	// Unnamed says that the features have only the names that the library makes up, such as f0.
	Unnamed bool
	// Coded is how many features the library turned from categories into codes. Fewer have
	// Categories if the file lacks the lists, does not tell which is whose, or holds one that is unreliable.
	Coded int
	// Underscored says that the library wrote each space in a feature's name as an underscore.
	Underscored bool
	// Missing has the values that count as missing besides NaN. It may be set before the first Predict.
	Missing []float64

	// A root or a child is an index into nodes, or the complement of one into leaves.
	roots  []int32
	nodes  []node
	leaves []float64
	sets   [][]uint32
	views  []view
	// xgboost reads values as float32, and takes no negative fraction for category 0.
	xgboost bool
	base    float64
	link    func(float64) float64
}

var (
	lightGBMStart = regexp.MustCompile(`^tree\s*\n`)
	ubjsonStart   = regexp.MustCompile(`^\{[LlIiU$#]`)
)

// Parse reads a model file of either library, telling them apart by content.
func Parse(data []byte) (*Model, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, damaged("%v", err)
	}
	data = bytes.TrimSpace(data)
	starts := func(prefix string) bool { return bytes.HasPrefix(data, []byte(prefix)) }
	const save = `save it with LightGBM's save_model("model.txt") or XGBoost's save_model("model.json")`
	switch {
	case len(data) == 0:
		return nil, damaged("the file is empty")
	case lightGBMStart.Match(data):
		return parseLightGBM(string(data))
	case ubjsonStart.Match(data):
		return nil, unsupported("XGBoost's UBJSON", save)
	case starts("{"):
		return parseXGBoost(data)
	case starts("["), starts("booster["):
		return nil, unsupported("the output of dump_model", save)
	case starts("\x80"):
		return nil, unsupported("a Python pickle", save)
	case starts("binf"):
		return nil, unsupported("XGBoost's old binary format", save)
	case starts("\x1f\x8b"), starts("PK"):
		return nil, unsupported("a compressed file", "unpack it")
	default:
		return nil, unsupported("this kind of file", save)
	}
}

func unsupported(what, instead string) error {
	return fmt.Errorf("%s is %w; %s", what, ErrUnsupported, instead)
}

func tooManyFeatures() error {
	return unsupported(fmt.Sprintf("a model of more than %d features", maxFeatures), "train it with fewer")
}

func damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrDamaged, fmt.Sprintf(format, args...))
}

const oneScore = "ranking needs a model with one score for each item"

func identity(x float64) float64 { return x }
func sigmoid(x float64) float64  { return 1 / (1 + math.Exp(-x)) }
