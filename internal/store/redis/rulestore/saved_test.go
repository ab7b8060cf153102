package rulestore_test

import (
	"bytes"
	"context"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"feeder/internal/kind/rule"
	"feeder/internal/localstack/testwait"
	"feeder/internal/store/redis/redisclient"
	"feeder/internal/store/redis/rulestore"
)

// process is a watcher with a file. Its log may be read once it has stopped.
type process struct {
	*rulestore.Watcher
	log  bytes.Buffer
	stop func()
}

func (f *fixture) launch(s *rulestore.Store, path string) *process {
	ctx, cancel := context.WithCancel(f.t.Context())
	p := &process{}
	p.Watcher = rulestore.WatchSaved(ctx, s, 10*time.Millisecond, path, slog.New(slog.NewTextHandler(&p.log, nil)))
	p.stop = func() { cancel(); <-p.Done() }
	f.t.Cleanup(p.stop)
	return p
}

// unreachable returns a store whose every call fails.
func (f *fixture) unreachable(name string) *rulestore.Store {
	client := redis.NewClient(f.redis.Options())
	f.must(client.Close())
	return rulestore.New(redisclient.Wrap(client), f.site, name)
}

// inFile returns what a process has that starts while Redis is down.
func (f *fixture) inFile(path string) *rule.Set {
	p := f.launch(f.unreachable("editorial"), path)
	defer p.stop()
	return p.Current()
}

func TestSavedRulesOutlastRestartsAndTheLossOfRedis(t *testing.T) {
	for _, loss := range []string{"wiped", "restored"} {
		t.Run(loss, func(t *testing.T) {
			f, path := open(t), filepath.Join(t.TempDir(), "new", "rules")
			f.reconcile(snapshot(2, block("a", 1), block("lifted", 1), block("forgotten", 1)))
			lose := map[string]func(){"wiped": f.wipe, "restored": f.backUp()}[loss]
			p := f.launch(f.Store, path)
			f.stream(block("a", 3), gone("lifted", 3), in("g", 2, pin("p", 3)))
			testwait.Until(t, "a write before any shutdown", func() bool {
				set := f.inFile(path)
				return set != nil && itemsOf(set) == "a@3 forgotten@1"
			})
			p.stop()

			f.stream(block("b", 7), in("g", 2, pin("q", 3)))
			p = f.launch(f.Store, path)
			last := sees(t, p.Watcher, "a@3 b@7 forgotten@1 p@3 q@3")
			p.stop()
			saved := f.inFile(path)
			equal(t, []any{itemsOf(saved), saved.Revision, saved.Reconciled}, []any{itemsOf(last), f.state().Revision, true})
			equal(t, []bool{saved.Blocks("b@7", "", "", at(8)), saved.ConfirmedAt.Before(last.ConfirmedAt)}, []bool{true, false})

			lose()
			f.stream(block("a", 2), block("lifted", 2))
			for _, step := range [][2]string{{"c", "c@4"}, {"d", "c@4 d@4"}} {
				f.stream(block(step[0], 4))
				p = f.launch(f.Store, path)
				set := sees(t, p.Watcher, "a@3 b@7 "+step[1]+" forgotten@1 p@3 q@3")
				equal(t, []any{set.Revision, set.ConfirmedAt}, []any{saved.Revision, saved.ConfirmedAt})
				p.stop()
			}

			// This snapshot is too early to know of b, and the next is not.
			current := []rule.Rule{block("a", 3), block("c", 4), block("d", 4)}
			f.reconcileAndApprove(snapshot(6, current...))
			p = f.launch(f.Store, path)
			sees(t, p.Watcher, "a@3 b@7 c@4 d@4")
			f.reconcile(snapshot(9, current...))
			equal(t, sees(t, p.Watcher, "a@3 c@4 d@4").Revision, f.state().Revision)
			p.stop()
			equal(t, p.log.String(), "")
		})
	}
}

func TestTroubleWithTheFileIsOnlyLogged(t *testing.T) {
	f, path := open(t), filepath.Join(t.TempDir(), "rules")
	f.stream(block("a", 1))
	p := f.launch(f.Store, path)
	sees(t, p.Watcher, "a@1")
	p.stop()
	data, err := os.ReadFile(path)
	f.must(err)
	good := string(data)
	for _, c := range []struct{ name, content, logged string }{
		{"editorial", "", "damaged"},
		{"editorial", good[:len(good)-30], "damaged"},
		{"editorial", strings.Replace(good, "a@1", "a@2", 1), "damaged"},
		{"editorial", strings.Replace(good, `"format":1`, `"format":2`, 1), "format 2"},
		{"other", good, "another site or pipeline"},
	} {
		f.must(os.WriteFile(path, []byte(c.content), 0o600))
		p = f.launch(f.unreachable(c.name), path)
		p.stop()
		if p.Current() != nil || !strings.Contains(p.log.String(), c.logged) {
			t.Errorf("want no rules and %q in the log; got %v and %s", c.logged, p.Current(), &p.log)
		}
	}

	p = f.launch(f.Store, filepath.Join(path, "under a file"))
	sees(t, p.Watcher, "a@1")
	f.stream(block("b", 1))
	sees(t, p.Watcher, "a@1 b@1")
	p.stop()
	equal(t, strings.Count(p.log.String(), "cannot save"), 1)
}

func TestAFileThatLacksATakedownDoesNotOutliveAFailedSave(t *testing.T) {
	f, dir := open(t), t.TempDir()
	f.stream(block("a", 1))
	p := f.launch(f.Store, filepath.Join(dir, "rules"))
	sees(t, p.Watcher, "a@1")
	p.stop()
	// The name leaves no room for that of a temporary file, so every save fails as on a full disk.
	path := filepath.Join(dir, strings.Repeat("x", 255))
	f.must(os.Rename(filepath.Join(dir, "rules"), path))

	p = f.launch(f.Store, path)
	f.stream(pin("p", 1))
	sees(t, p.Watcher, "a@1 p@1")
	p.stop()
	equal(t, []any{itemsOf(f.inFile(path)), strings.Contains(p.log.String(), "cannot save")}, []any{"a@1", true})

	p = f.launch(f.Store, path)
	f.stream(block("b", 1))
	sees(t, p.Watcher, "a@1 b@1 p@1")
	p.stop()
	equal(t, f.inFile(path) == nil, true)
}

// freezer is a proxy. Once frozen, its connections stay open and silent for good, and so do new ones until it thaws.
type freezer struct {
	// era is odd while it is frozen.
	era atomic.Int64
}

func (f *fixture) behindFreezer() (*rulestore.Store, *freezer) {
	listener, err := new(net.ListenConfig).Listen(f.t.Context(), "tcp", "127.0.0.1:0")
	f.must(err)
	z, client := &freezer{}, redis.NewClient(&redis.Options{Addr: listener.Addr().String(), ContextTimeoutEnabled: true, ReadTimeout: time.Hour})
	var relays sync.WaitGroup
	f.t.Cleanup(func() { _, _ = listener.Close(), client.Close(); relays.Wait() })
	relays.Go(func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			far, err := new(net.Dialer).DialContext(f.t.Context(), "tcp", f.redis.Options().Addr)
			if err != nil {
				_ = near.Close()
				continue
			}
			era := z.era.Load()
			context.AfterFunc(f.t.Context(), func() { _, _ = near.Close(), far.Close() })
			relays.Go(func() { z.relay(near, far, era) })
			relays.Go(func() { z.relay(far, near, era) })
		}
	})
	return rulestore.New(redisclient.Wrap(client), f.site, "editorial"), z
}

func (z *freezer) relay(from, to net.Conn, era int64) {
	for buffer := make([]byte, 4096); ; {
		n, err := from.Read(buffer)
		if err != nil || era%2 == 1 || z.era.Load() != era {
			return
		}
		_, _ = to.Write(buffer[:n])
	}
}

func TestAFrozenWatcherSpoilsNoSharedFileAndRecovers(t *testing.T) {
	f, path := open(t), filepath.Join(t.TempDir(), "rules")
	store, z := f.behindFreezer()
	f.stream(block("a", 1))
	w, cutOff, well := rulestore.Watch(t.Context(), store, 10*time.Millisecond), f.launch(store, path), f.launch(f.Store, path)
	sees(t, w, "a@1")
	first := sees(t, cutOff.Watcher, "a@1")
	testwait.Until(t, "a read that is not saved", func() bool { return cutOff.Current().ConfirmedAt.Sub(first.ConfirmedAt) > 300*time.Millisecond })
	z.era.Add(1)
	f.stream(block("b", 1))
	testwait.Until(t, "the timeout", func() bool { return w.Err() != nil })
	well.stop()
	cutOff.stop()
	equal(t, []string{itemsOf(w.Current()), itemsOf(f.inFile(path))}, []string{"a@1", "a@1 b@1"})
	z.era.Add(1)
	sees(t, w, "a@1 b@1")
}
