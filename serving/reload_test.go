package serving_test

import (
	"context"
	"errors"
	"maps"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"feeder/internal/localstack/testwait"
	"feeder/serving"
	"feeder/serving/fallback"
)

const onlyClassics = "{default: {recall: classics}}"

func TestAReloadAppliesEveryChange(t *testing.T) {
	t.Parallel()
	s := openShop(t, nil)
	s.wantPage("normal 2 3 4 from popular")
	s.reload(settings{"token": clientToken, "step": "light", "explain": "true", "scenes": onlyClassics, "cache": "false"}).want(204, "")
	s.call("POST /v1/recommend", `{}`).want(401, "Authorization: ")
	user := s.as(clientToken)
	user.wantPage("light 110 111 112 from classics")
	user.call("POST /v1/recommend", `{"explain":true}`).want(200, "")
	equal(t, "cached bytes", s.scrape().sum("cache_bytes"), 0)
	s.force("pumpkin")
	testwait.Until(t, "the fallback follows the new scene", func() bool {
		return user.recommend(`{"count":1}`).String() == "pumpkin 110 from fallback:popular"
	})
}

func TestARefusedReloadChangesNothing(t *testing.T) {
	t.Parallel()
	s := openShop(t, nil)
	s.certify()
	for says, mistake := range map[string]settings{
		"dedline":                {"dedline": "1s"},
		"absent":                 {"scenes": "{default: {recall: absent}}"},
		"FEEDER_TEST_UNSET":      {"page_key": "${FEEDER_TEST_UNSET}"},
		"publish_token":          {"publish_token": "short"},
		"absent.pem":             {"tls": "{cert: absent.pem, key: server.key}"},
		"needs a restart":        {"tls": withTLS},
		"legal has no rules yet": {"rules": "legal"},
	} {
		changed := settings{"token": clientToken, "step": "unranked", "limits": "{rate: 1/m}", "scenes": onlyClassics}
		maps.Copy(changed, mistake)
		if got := s.reload(changed).want(422, ""); !strings.Contains(got.body, says) {
			t.Errorf("%v: the refusal %s does not say %q", mistake, got.body, says)
		}
		s.wantPage("normal 2 3 4 from popular")
		saved, err := os.ReadFile(s.path("state/lists"))
		must(t, err)
		lists, err := fallback.DecodeLists(saved)
		must(t, err)
		equal(t, says+": the first of the saved popular items", lists.Popular[0].ID, "0")
	}
	s.site += "x"
	s.reload(nil).want(422, "site: ")
	must(t, os.Remove(s.path("feeder.yaml")))
	s.as(adminToken).call("POST /v1/admin/reload", "").want(422, "")
	s.wantPage("normal 2 3 4 from popular")
}

func TestNoRequestSeesHalfOfAReload(t *testing.T) {
	t.Parallel()
	s := openShop(t, nil)
	pages := []string{"normal 2 3 4 from popular", "normal 0 2 3 from popular"}
	// The scene of one with the user of the other would give a third page.
	configs := []settings{nil, {"user": "", "scenes": "{default: {recall: {popular: 4, classics: {quota: 1, weight: 0.1}}}}"}}
	var (
		seen    [2]atomic.Int64
		clients sync.WaitGroup
	)
	ctx, stop := context.WithCancel(t.Context())
	defer clients.Wait()
	defer stop()
	for range 2 {
		clients.Go(func() {
			for ctx.Err() == nil {
				switch got := s.recommend(`{"user":7,"count":3}`); {
				case got.String() == pages[0] && got.Versions["classics"] == "":
					seen[0].Add(1)
				case got.String() == pages[1] && got.Versions["classics"] != "":
					seen[1].Add(1)
				default:
					t.Errorf("got %s %q from %v", got, got.Reasons, got.Versions)
					return
				}
			}
		})
	}
	for i := 1; i <= 6; i++ {
		s.reload(configs[i%2]).want(204, "")
		before := seen[i%2].Load()
		testwait.Until(t, "the new config answers", func() bool { return seen[i%2].Load() > before || t.Failed() })
	}
}

func TestAReloadKeepsCachesPageTokensAndAForcedStep(t *testing.T) {
	t.Parallel()
	s := openShop(t, nil)
	next := s.wantPage("normal 2 3 4 from popular").NextPage
	misses := s.scrape().sum("cache_lookups_total cache=features result=miss")
	s.force("unranked")
	s.reload(settings{"explain": "true"}).want(204, "")
	equal(t, "the next page", s.recommend(`{"user":7,"count":3,"page":"`+next+`"}`).String(), "unranked 5 6 7 from popular")
	equal(t, "misses", s.scrape().sum("cache_lookups_total cache=features result=miss"), misses)

	s.reload(settings{"step": "light"}).want(204, "")
	s.wantPage("light 2 3 4 from popular")
	s.reload(nil).want(204, "")
	s.wantPage("normal 2 3 4 from popular")
}

func TestAPageKeyIsRotatedByReloads(t *testing.T) {
	t.Parallel()
	const old, current = "the-old-key-of-the-pages", "the-new-key-of-the-pages"
	s := openShop(t, settings{"page_key": old})
	after := func(p page) string { return `{"user":7,"count":3,"page":"` + p.NextPage + `"}` }
	first := s.wantPage("normal 2 3 4 from popular")
	s.reload(settings{"page_key": "[" + current + ", " + old + "]"}).want(204, "")
	second := s.recommend(after(first))
	s.reload(settings{"page_key": current}).want(204, "")
	equal(t, "the third page", s.recommend(after(second)).String(), "normal 8 9 10 from popular")
	s.call("POST /v1/recommend", after(first)).want(400, "page: ")
}

func TestCloseWaitsForAReloadInHandAndRefusesLaterOnes(t *testing.T) {
	t.Parallel()
	s := emptyShop(t, nil).start(serving.Candidates)
	path := s.path("feeder.yaml")
	text, err := os.ReadFile(path)
	must(t, err)
	// A named pipe in the config's place holds the reload until the test has written it.
	must(t, os.Remove(path))
	must(t, syscall.Mkfifo(path, 0o600))
	reloaded, closed := make(chan error, 1), make(chan struct{})
	go func() { reloaded <- s.server.Reload(t.Context()) }()
	pipe, err := os.OpenFile(path, os.O_WRONLY, 0)
	must(t, err)
	must(t, os.Remove(path))
	must(t, os.WriteFile(path, text, 0o600))

	go func() {
		defer close(closed)
		s.server.Close()
	}()
	select {
	case <-closed:
		t.Error("Close returned while a reload was in hand")
	case <-time.After(200 * time.Millisecond):
	}
	_, err = pipe.Write(text)
	must(t, errors.Join(err, pipe.Close()))
	must(t, <-reloaded)
	<-closed
	if s.server.Reload(t.Context()) == nil {
		t.Error("a closed server took a reload")
	}
}

// lines is a log that a test can wait on.
type lines struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *lines) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(line)
}

// await returns the rest of the word that begins with prefix.
func (l *lines) await(t *testing.T, prefix string) (rest string) {
	t.Helper()
	testwait.Until(t, "the log has "+prefix, func() (found bool) {
		l.mu.Lock()
		defer l.mu.Unlock()
		_, rest, found = strings.Cut(l.text.String(), prefix)
		return found
	})
	return strings.Fields(rest)[0]
}

func TestAChangedFileOrAHangupReloads(t *testing.T) {
	s, log, exited := emptyShop(t, nil).stock(), &lines{}, make(chan int, 1)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	go func() { exited <- serving.Main(ctx, []string{"-c", s.path("feeder.yaml"), "--listen", "0"}, log) }()
	s.url = log.await(t, "url=")
	s.awaitFallback().wantPage("normal 2 3 4 from popular")
	s.configure(settings{"scenes": onlyClassics})
	log.await(t, "the config was reloaded")
	s.wantPage("normal 110 111 112 from classics")

	must(t, syscall.Kill(os.Getpid(), syscall.SIGHUP))
	testwait.Until(t, "a second reload", func() bool { return s.scrape().sum("reloads_total") == 2 })
	stop()
	equal(t, "the exit code", <-exited, 0)
}
