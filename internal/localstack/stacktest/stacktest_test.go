package stacktest

import (
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"feeder/internal/localstack"
)

func TestMain(m *testing.M) { os.Exit(Main(m)) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// ownPool returns the root of a pool that shares only its installs with the real one.
func ownPool(t *testing.T) string {
	t.Helper()
	root := t.TempDir()
	check(t, os.Symlink(current(t).programs(), filepath.Join(root, "programs")))
	t.Cleanup(func() { check(t, mustJoin(t, root).leave()) })
	return root
}

func mustJoin(t *testing.T, root string) *pool {
	t.Helper()
	p, err := join(root)
	check(t, err)
	t.Cleanup(func() { _ = p.member.Unlock() })
	return p
}

func answers(t *testing.T, address string) bool {
	t.Helper()
	_, err := localstack.Exchange(t.Context(), address, []byte("PING\r\n"), 1)
	return err == nil
}

func TestLastToLeaveStopsTheServers(t *testing.T) {
	root := ownPool(t)
	first := mustJoin(t, root)
	address := Up(t, open(first.sharedHome()), localstack.Redis)[0].Address
	second := mustJoin(t, root)

	check(t, first.leave())
	if !answers(t, address) {
		t.Fatal("stopped while a member remains")
	}
	check(t, second.leave())
	if answers(t, address) {
		t.Error("still running after the last member left")
	}
}

func TestNextRunClearsUpAfterACrash(t *testing.T) {
	root := ownPool(t)
	crashed := mustJoin(t, root)
	home, err := crashed.newPrivateHome()
	check(t, err)
	address := Up(t, open(home), localstack.Redis)[0].Address
	check(t, crashed.member.Unlock())

	mustJoin(t, root)
	if _, err := os.Stat(home); err == nil || answers(t, address) {
		t.Error("the crashed run's home or server is still there")
	}
}

func TestHomeAloneLeadsToTheSharedServers(t *testing.T) {
	address := Address(t, localstack.Redis)
	t.Setenv("FEEDER_HOME", Home(t))
	s, err := localstack.Default(nil)
	check(t, err)
	got, err := s.Status(t.Context(), localstack.Redis)
	check(t, err)
	if !got[0].Installed || !got[0].Healthy || got[0].Address != address {
		t.Errorf("got %+v, want it healthy on %s", got[0], address)
	}
}

func TestSite(t *testing.T) {
	t.Run("A long name, with_punctuation/and ünicode", func(t *testing.T) {
		a, b := Site(t), Site(t)
		if a == b || !regexp.MustCompile(`^[a-z][a-z0-9-]{1,28}$`).MatchString(a) {
			t.Errorf("got %q and %q", a, b)
		}
	})
}

func TestAnAddressThatNothingListensOnYetIsNotGivenOutAgain(t *testing.T) {
	first := FreeAddress(t)
	portsTaken.Add(-1) // as another process, which counts for itself
	if second := FreeAddress(t); second == first {
		t.Errorf("%s was given out twice", first)
	}
}

// outcome records how a test would have ended.
type outcome struct {
	testing.TB
	ended string
}

func (o *outcome) Skip(...any)           { o.ended = "skip"; runtime.Goexit() }
func (o *outcome) Fatalf(string, ...any) { o.ended = "fail"; runtime.Goexit() }

func TestAbsentDataSkipsUnlessCIHasTheOtherDataSets(t *testing.T) {
	var announced []string
	originalAnnounce, originalDir := announce, packageDir
	announce = func(line string) { announced = append(announced, line) }
	t.Cleanup(func() { announce, packageDir = originalAnnounce, originalDir })

	for _, c := range []struct{ ci, beside, want, says string }{
		{"", "shared/data/other", "skip", "absent-on-purpose"},
		{"true", "shared/data/other", "fail", ""},
		{"true", "unrelated", "skip", "the public data sets"},
	} {
		parent := t.TempDir()
		files := fstest.MapFS{"clone/go.mod": {}, c.beside: {}}
		if err := os.CopyFS(parent, files); err != nil {
			t.Fatal(err)
		}
		packageDir, announced = filepath.Join(parent, "clone"), nil
		t.Setenv("CI", c.ci)
		got := &outcome{TB: t}
		var wg sync.WaitGroup
		wg.Go(func() { Shared(got, "absent-on-purpose") })
		wg.Wait()
		if got.ended != c.want || !strings.Contains(strings.Join(announced, "\n"), c.says) {
			t.Errorf("%+v: the test would %q, and announced %q", c, got.ended, announced)
		}
	}
}
