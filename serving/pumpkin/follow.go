package pumpkin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"feeder/serving/fallback"
	"feeder/serving/peers"
)

const (
	// fetchTimeout is on top of a long poll's wait.
	fetchTimeout = 15 * time.Second
	retryPause   = time.Second
	maxPartBytes = 1 << 30
)

// follower asks one replica for one part of the feed. Each replica has its own, so that a frozen one holds up no takedown.
type follower struct {
	*pumpkin
	part, upstream string
	// etag is that of the last body, and trouble what was last logged.
	etag, trouble string
}

func (p *pumpkin) followLists(ctx context.Context, upstream string) {
	f := follower{pumpkin: p, part: listsPart, upstream: upstream}
	var (
		lists   *fallback.Lists
		encoded []byte
	)
	for ctx.Err() == nil {
		reply, err := f.fetch(ctx, fallback.ListsPath)
		if err != nil {
			f.report(ctx, "failed", err)
			sleep(ctx, min(p.Pumpkin.Refresh, retryPause))
			continue
		}
		if reply.Status == http.StatusOK {
			encoded = reply.Body
			lists, err = p.decodeLists(encoded)
		}
		if err != nil {
			f.refuse(ctx, err)
		} else {
			// Unchanged lists are offered again: the rules that they failed under may have changed.
			taken, err := p.offerLists(lists, encoded)
			f.offered(ctx, taken, err)
		}
		sleep(ctx, p.Pumpkin.Refresh)
	}
}

func (p *pumpkin) followRules(ctx context.Context, upstream string) {
	f := follower{pumpkin: p, part: rulesPart, upstream: upstream}
	wait := min(p.Pumpkin.Refresh, fallback.MaxWait)
	var rules fallback.Rules
	for ctx.Err() == nil {
		asked, had := time.Now(), f.etag
		reply, err := f.fetch(ctx, fmt.Sprintf("%s?wait=%dms", fallback.RulesPath, wait.Milliseconds()))
		if err != nil {
			f.report(ctx, "failed", err)
			sleep(ctx, min(wait, retryPause))
			continue
		}
		got, fresh := time.Now(), reply.Status == http.StatusOK
		if fresh {
			rules, err = p.decodeRules(reply.Body)
		}
		if err != nil {
			f.refuse(ctx, err)
			sleep(ctx, min(wait, retryPause))
			continue
		}
		changed, err := p.offerRules(rules.Confirmed(confirmedAt(reply.Header), lagOf(reply.Header)), f.etag, fresh)
		f.offered(ctx, changed, err)
		if f.etag != had {
			// A large set that keeps changing gets at most half of a core.
			sleep(ctx, time.Since(got))
		} else {
			// A server that is stopping holds no poll.
			sleep(ctx, min(wait, retryPause)-time.Since(asked))
		}
	}
}

func confirmedAt(header http.Header) time.Time {
	at, _ := time.Parse(time.RFC3339Nano, header.Get(fallback.ConfirmedHeader)) // without one, the rules are as old as can be
	return notFuture(at)
}

func lagOf(header http.Header) time.Duration {
	lag, _ := time.ParseDuration(header.Get(fallback.LagHeader)) // there is none where no rules apply
	return lag
}

// notFuture keeps one wrong clock from making all later rules look older.
func notFuture(at time.Time) time.Time {
	if now := time.Now(); at.After(now) {
		return now.UTC()
	}
	return at
}

// fetch returns a 200, or a 304 for the last one.
func (f *follower) fetch(ctx context.Context, path string) (peers.Reply, error) {
	ctx, cancel := context.WithTimeout(ctx, min(f.Pumpkin.Refresh, fallback.MaxWait)+fetchTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, f.upstream+path, nil)
	if err != nil {
		return peers.Reply{}, err
	}
	if f.etag != "" {
		request.Header.Set("If-None-Match", f.etag)
	}
	if !f.Token.IsZero() {
		request.Header.Set("Authorization", "Bearer "+f.Token.Reveal())
	}
	response, err := f.feed.Do(request)
	if err != nil {
		return peers.Reply{}, err
	}
	defer response.Body.Close()
	reply := peers.Reply{Status: response.StatusCode, Header: response.Header}
	reply.Body, err = peers.Read(response, maxPartBytes)
	switch {
	case err != nil:
	case reply.Status == http.StatusOK:
		f.etag = reply.Header.Get("ETag")
	case reply.Status == http.StatusUnauthorized:
		err = errors.New("feeder-serve answered 401 (see: serving.token)")
	case reply.Status == http.StatusServiceUnavailable:
		err = errors.New("feeder-serve has not had them yet")
	case reply.Status != http.StatusNotModified || f.etag == "":
		err = fmt.Errorf("feeder-serve answered %d", reply.Status)
	}
	return reply, err
}

// refuse has the body sent again, in case it was damaged on the way.
func (f *follower) refuse(ctx context.Context, err error) {
	f.etag = ""
	f.report(ctx, "refused", err)
}

func (f *follower) offered(ctx context.Context, changed bool, err error) {
	switch {
	case errors.Is(err, errUnsaved):
		f.report(ctx, "unsaved", err)
	case err != nil:
		f.report(ctx, "refused", err)
	case changed:
		f.report(ctx, "taken", nil)
	default:
		f.report(ctx, "kept", nil)
	}
}

// report counts every result, and logs when the kind of trouble changes.
func (f *follower) report(ctx context.Context, result string, err error) {
	if ctx.Err() != nil {
		return
	}
	f.metrics.refreshed(ctx, f.part, result)
	switch {
	case err != nil && result != f.trouble:
		f.log.Warn("refresh "+result, "part", f.part, "replica", peers.Host(f.upstream), "error", err)
		f.trouble = result
	case err == nil && f.trouble != "":
		f.log.Info("refresh works again", "part", f.part, "replica", peers.Host(f.upstream))
		f.trouble = ""
	}
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
