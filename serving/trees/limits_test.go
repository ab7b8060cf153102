package trees_test

import (
	"errors"
	"regexp"
	"strings"
	"testing"

	"feeder/serving/trees"
)

func TestAModelWithTooManyFeaturesIsRefusedByItsLimit(t *testing.T) {
	for path, change := range map[string]struct{ from, to string }{
		"testdata/lightgbm-4.7.0/binary.txt":          {`feature_names=`, "feature_names=" + strings.Repeat("f ", 65536)},
		"testdata/xgboost-3.4.1/binary_logistic.json": {`"num_feature":"\d+"`, `"num_feature":"65537"`},
	} {
		_, err := trees.Parse(regexp.MustCompile(change.from).ReplaceAll(read(t, path), []byte(change.to)))
		if !errors.Is(err, trees.ErrUnsupported) || !strings.Contains(err.Error(), "more than 65536 features") {
			t.Errorf("%s: got %v", path, err)
		}
	}
}
