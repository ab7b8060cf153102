package vectors

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"testing"

	"feeder/internal/kind/vectors"
	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/localstack/testwait"
	"feeder/internal/run/receipt"
	"feeder/test/e2e"
)

func collection(v *e2e.VectorProject, r receipt.Receipt) string {
	return v.Store.CollectionName(r.Version)
}

func onBothEditions(t *testing.T, test func(*testing.T, localstack.Service)) {
	t.Helper()
	t.Parallel()
	t.Run("full", func(t *testing.T) { test(t, stacktest.MilvusFull) })
	t.Run("lite", func(t *testing.T) { test(t, localstack.Milvus) })
}

// editionFound fails unless an answer to north is the whole of one edition's.
func editionFound(found e2e.Found) (edition int, err error) {
	keys := e2e.HitKeys(found)
	if len(keys) > 0 {
		edition, _ = strconv.Atoi(keys[0])
	}
	edition--
	if !slices.Equal(keys, e2e.NearestToNorth(edition)) {
		return 0, fmt.Errorf("version %s gave a partial or mixed answer: %v", found.Version.ID, keys)
	}
	return edition, nil
}

func watch(v *e2e.VectorProject) *e2e.Watch {
	return e2e.Watching(v.T, func() (string, int, error) {
		ctx, cancel := context.WithTimeout(v.T.Context(), testwait.Timeout)
		defer cancel()
		found, err := e2e.SearchLive(ctx, v.Store, vectors.Query{Vector: e2e.North(), Limit: 10})
		if err != nil {
			return "", 0, err
		}
		edition, err := editionFound(found)
		return found.Version.ID, edition, err
	})
}

// keeps checks that Milvus holds the collections of these versions and of no other.
func keeps(v *e2e.VectorProject, runs ...receipt.Receipt) {
	v.T.Helper()
	var want []string
	for _, r := range runs {
		want = append(want, collection(v, r))
	}
	e2e.Equal(v.T, "collections", v.Collections(), slices.Sorted(slices.Values(want)))
}
