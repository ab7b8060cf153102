package ruleinput_test

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"feeder/internal/fault"
	"feeder/internal/localstack/stacktest"
)

func TestMain(m *testing.M) { os.Exit(stacktest.Main(m)) }

func equal[T any](tb testing.TB, got, want T) {
	tb.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		tb.Fatalf("(-want +got):\n%s", diff)
	}
}

func fails(tb testing.TB, err error, kind fault.Kind, text string) {
	tb.Helper()
	if err == nil || fault.KindOf(err) != kind || !strings.Contains(err.Error(), text) {
		tb.Fatalf("got %v (%q), want a %q error with %q", err, fault.KindOf(err), kind, text)
	}
}
