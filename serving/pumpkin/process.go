package pumpkin

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"feeder/internal/fault"
	"feeder/internal/telemetry"
	"feeder/serving/fallback"
	"feeder/serving/memory"
	"feeder/serving/page"
)

// grace is how long, beyond its timeout, a replaced config's connections stay open for the requests in hand.
const grace = time.Minute

// process is what outlasts a reload.
type process struct {
	log       *slog.Logger
	telemetry *telemetry.Telemetry
	metrics   *metrics
	// ownSigner is for a config with no key.
	ownSigner *page.Signer
	// memory bounds the bodies of requests, and the replies of features that clients have yet to take.
	memory memory.Budget
	held

	current atomic.Pointer[pumpkin]
	// stopWork ends the current pumpkin's work in the background, and waits for it.
	stopWork func()
}

// newProcess takes up what was saved, and follows the replicas until it is closed.
func newProcess(ctx context.Context, s settings, t *telemetry.Telemetry, log *slog.Logger) (c *process, err error) {
	c = &process{log: log, telemetry: t, ownSigner: page.NewSigner(nil)}
	p := newPumpkin(s, c)
	c.current.Store(p)
	if c.metrics, err = newMetrics(t.Meter(), c); err != nil {
		return nil, err
	}
	p.load()
	c.startWork(ctx, p)
	return c, nil
}

func (c *process) startWork(ctx context.Context, p *pumpkin) {
	ctx, cancel := context.WithCancel(ctx)
	var work sync.WaitGroup
	for _, upstream := range p.upstreams {
		work.Go(func() { p.followRules(ctx, upstream) })
		work.Go(func() { p.followLists(ctx, upstream) })
	}
	work.Go(func() { p.keepChecking(ctx) })
	c.stopWork = func() {
		cancel()
		work.Wait()
	}
}

// close must not overlap a reload.
func (c *process) close() {
	c.stopWork()
	c.current.Load().disconnect()
}

// ServeHTTP answers a request under one config from start to end.
func (c *process) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.current.Load().routes.ServeHTTP(w, r)
}

// listenTLS returns the settings to listen with, which follow reloads, or nil.
func (c *process) listenTLS() *tls.Config {
	if c.current.Load().serverTLS == nil {
		return nil
	}
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return c.current.Load().serverTLS, nil }}
}

// reload reads the config again, and applies all of it or none.
func (c *process) reload(ctx context.Context, o options) {
	old := c.current.Load()
	s, err := readSettings(o)
	if err == nil {
		err = s.succeeds(old.settings)
	}
	if err != nil {
		c.log.Error("the config was not reloaded, and the old one stays in force", "error", err)
		c.metrics.reloaded(ctx, "refused")
		return
	}
	next := newPumpkin(s, c)
	c.stopWork()
	next.inherit(old)
	c.current.Store(next)
	c.startWork(ctx, next)
	time.AfterFunc(old.Pumpkin.Timeout+grace, old.disconnect)
	c.log.Info("the config was reloaded")
	c.metrics.reloaded(ctx, "applied")
}

// succeeds returns why s cannot take the place of old.
func (s settings) succeeds(old settings) error {
	switch {
	case s.site != old.site:
		return fault.Config.Errorf("site: a change from %q to %q needs a restart", old.site, s.site)
	case (s.serverTLS == nil) != (old.serverTLS == nil):
		return fault.Config.Errorf("serving.tls: turning TLS on or off needs a restart")
	default:
		return nil
	}
}

// inherit fits what is held to p's config. Nothing else may be changing it.
func (p *pumpkin) inherit(old *pumpkin) {
	switch rules := p.rules.Load(); {
	case rules == nil && p.described && p.Rules == "":
		p.rules.Store(&fallback.Rules{Site: p.site})
	case rules != nil && rules.Set == nil && p.Rules != "":
		// Rules apply, and the pumpkin has yet to learn what they block.
		p.rules.Store(nil)
	}
	if p.State == old.State {
		return
	}
	var unsaved error
	if lists := p.lists.Load(); lists != nil {
		p.listsUnsaved = lists.Encode()
		unsaved = p.saveLists()
	}
	if rules := p.rules.Load(); rules != nil {
		p.saveAt = time.Time{}
		unsaved = errors.Join(unsaved, p.save(rulesPart, rules.Encode()))
	}
	if unsaved != nil {
		p.log.Warn("the lists and rules were not saved in the new serving.state", "error", unsaved)
	}
}
