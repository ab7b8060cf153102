package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// A fault returns once it is over, and reports whether it happened. All that it leaves to chance comes from its dice.
type fault struct {
	name   string
	weight int
	do     func(dice *rand.Rand) bool
}

func (c *campaign) kinds() []fault {
	kinds := []fault{
		{"SIGKILL of a worker", 24, c.atStep("", func(s start, _ *rand.Rand) bool { return s.worker.Kill() == nil })},
		{"SIGSTOP of a worker", 24, c.atStep("", func(s start, dice *rand.Rand) bool { return c.freezeFor(s, between(dice, 1, 12)) })},
		{"redis out of memory", 6, c.on("redis", c.outOfMemory)},
		{"books out of memory", 4, c.on("books", c.outOfMemory)},
		{failoverOfData, 8, c.failOver("redis")},
		{"failover of books that loses a tail", 4, c.failOver("books")},
		{"failover of redis and books that loses a tail", 4, c.failOver("redis", "books")},
		{restoreOfData, 6, c.on("redis", c.restore)},
		{oldLimitsWorker, 5, c.oldWorker("old-limits", c.oldLimits)},
		{"worker with an old Redis", 4, c.oldWorker("old-redis", c.oldRedis)},
		{"cancelled workflow", 12, c.atStep("", c.cancel)},
		{"terminated workflow", 12, c.atStep("", c.terminate)},
		{"reset workflow", 16, c.reset},
		{abandonedWrite, 6, c.atStep("tags.write", c.abandon("elasticsearch"))},
		{"load cut off, worker killed and workflow terminated", 4, c.atStep("features.load", c.abandon("redis"))},
	}
	for _, name := range []string{"redis", "books", "elasticsearch", "milvus", "temporal", "kafka"} {
		s := c.servers[name]
		if s.proxy != nil {
			kinds = append(kinds,
				fault{"lost replies from " + name, 7, c.on(name, c.toxic(`{"type":"timeout","stream":"downstream"}`))},
				fault{"slow connections to " + name, 5, c.on(name, c.toxic(`{"type":"latency","stream":"upstream","attributes":{"latency":600,"jitter":500}}`))},
				fault{"cut connections to " + name, 5, c.on(name, c.cut)})
		}
		if s.own {
			// The others take half a minute to come back.
			weight := map[string]int{"redis": 2, "books": 2, "temporal": 2}[name] + 2
			kinds = append(kinds, fault{"crash and restart of " + name, weight, c.on(name, c.restart)}, fault{"SIGSTOP of " + name, 2, c.on(name, c.pause)})
		}
	}
	return slices.DeleteFunc(kinds, func(f fault) bool { return c.only != nil && !slices.Contains(c.only, f.name) })
}

const (
	abandonedWrite  = "write cut off, worker killed and workflow terminated"
	failoverOfData  = "failover of redis that loses a tail"
	restoreOfData   = "restore of redis from an older dump"
	oldLimitsWorker = "worker with old limits and an old source"
)

// inflict deals faults from a shuffled deck, two at a time, until enough have happened.
func (c *campaign) inflict() {
	c.setSweeping(c.sweep)
	defer c.setSweeping(false)
	var (
		dice    = rand.New(rand.NewPCG(*seed, 0))
		deck    = slices.DeleteFunc(c.kinds(), func(f fault) bool { return !slices.Contains(c.first, f.name) })
		lanes   = make(chan struct{}, 2)
		running sync.WaitGroup
	)
	for c.total(faultsHeading) < c.faults && c.ctx.Err() == nil {
		if len(deck) == 0 {
			for _, f := range c.kinds() {
				deck = append(deck, slices.Repeat([]fault{f}, f.weight)...)
			}
			dice.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		}
		f, own := deck[0], rand.New(rand.NewPCG(dice.Uint64(), 0))
		deck = deck[1:]
		lanes <- struct{}{}
		running.Go(func() {
			defer func() { <-lanes }()
			c.note("fault: %s", f.name)
			if f.do(own) {
				c.tally(faultsHeading, f.name)
			}
			c.note("over: %s", f.name)
			sleep(c.ctx, between(own, 0, 2))
		})
	}
	running.Wait()
}

func between(dice *rand.Rand, least, most float64) time.Duration {
	return time.Duration((least + dice.Float64()*(most-least)) * float64(time.Second))
}

func (c *campaign) setSweeping(on bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sweeping = on
}

// started is told of each step that a worker begins.
func (c *campaign) started(s start) {
	c.mu.Lock()
	if s.step == "lease" && !strings.Contains(s.workflow, "/rollback") {
		c.past = append(c.past, s)
	}
	if step := s.run + "/" + s.step; !c.begun[step] {
		c.begun[step], c.moved[s.pipeline] = true, time.Now()
	}
	nth := 0
	if c.sweeping {
		c.swept[s.step]++
		nth = c.swept[s.step]
	}
	c.mu.Unlock()
	switch {
	case nth == 1 && s.worker.Kill() == nil:
		c.note("sweep: SIGKILL at %s", s.step)
		c.tally(faultsHeading, "SIGKILL of a worker")
	case nth == 2:
		if thaw, err := c.freeze(s.worker); err == nil {
			c.note("sweep: SIGSTOP at %s", s.step)
			c.tally(faultsHeading, "SIGSTOP of a worker")
			time.AfterFunc(7*time.Second, thaw)
		}
	default:
		select {
		case c.starts <- s:
		default:
		}
	}
}

// atStep waits for the named step, or else for any step of a pipeline and then up to 20 ms into it.
func (c *campaign) atStep(step string, do func(start, *rand.Rand) bool) func(*rand.Rand) bool {
	return func(dice *rand.Rand) bool {
		pipeline := []string{"users", "popular", "vectors", "tags", "editorial"}[dice.IntN(5)]
		ctx, cancel := context.WithTimeout(c.ctx, 8*time.Second)
		defer cancel()
		for skip, into := dice.IntN(4), between(dice, 0, 0.02); ; {
			select {
			case <-ctx.Done():
				return false
			case s := <-c.starts:
				if step == "" && s.pipeline == pipeline {
					skip--
					if skip >= 0 {
						continue
					}
					sleep(ctx, into)
				} else if s.step != step {
					continue
				}
				c.note("at %s of %s, run %s", s.step, s.workflow, s.run)
				return do(s, dice)
			}
		}
	}
}

func (c *campaign) freezeFor(s start, d time.Duration) bool {
	thaw, err := c.freeze(s.worker)
	if err != nil {
		return false
	}
	sleep(c.ctx, d)
	thaw()
	return true
}

// abandon leaves a step half done, with no retry to finish it.
func (c *campaign) abandon(store string) func(start, *rand.Rand) bool {
	return func(s start, dice *rand.Rand) bool {
		thaw, err := c.freeze(s.worker)
		if err != nil {
			return false
		}
		defer thaw()
		return c.on(store, func(target *server, dice *rand.Rand) bool {
			target.proxy.Stop()
			thaw()
			sleep(c.ctx, 300*time.Millisecond)
			done := c.terminate(s, dice) && s.worker.Kill() == nil
			return c.mended(patiently(target.proxy.Start)) && done
		})(dice)
	}
}

func (c *campaign) on(name string, do func(*server, *rand.Rand) bool) func(*rand.Rand) bool {
	return func(dice *rand.Rand) bool {
		s := c.servers[name]
		s.Lock()
		defer s.Unlock()
		return c.ctx.Err() == nil && do(s, dice)
	}
}

// mended ends the campaign if a fault could not be undone, which is no finding about Feeder.
func (c *campaign) mended(err error) bool {
	if err != nil {
		c.t.Errorf("the campaign could not end a fault: %v", err)
		c.halt()
	}
	return err == nil
}

func (c *campaign) toxic(definition string) func(*server, *rand.Rand) bool {
	return func(s *server, dice *rand.Rand) bool {
		_, err := s.proxy.Toxics.AddToxicJson(strings.NewReader(definition))
		sleep(c.ctx, between(dice, 0.5, 4))
		s.proxy.Toxics.ResetToxics(context.Background())
		return c.mended(err)
	}
}

func (c *campaign) cut(s *server, dice *rand.Rand) bool {
	s.proxy.Stop()
	sleep(c.ctx, between(dice, 0, 3))
	return c.mended(patiently(s.proxy.Start))
}

func (c *campaign) restart(s *server, _ *rand.Rand) bool {
	err := c.kill(s.service)
	if err == nil {
		err = c.up(s.service)
	}
	return c.mended(err)
}

func (c *campaign) pause(s *server, dice *rand.Rand) bool {
	err := c.stack.Signal(s.service, syscall.SIGSTOP)
	sleep(c.ctx, between(dice, 1, 7))
	return c.mended(err) && c.mended(c.stack.Signal(s.service, syscall.SIGCONT))
}

func (c *campaign) outOfMemory(s *server, dice *rand.Rand) bool {
	limit := func(bytes int) error {
		return s.pair.master.client.ConfigSet(context.Background(), "maxmemory", fmt.Sprint(bytes)).Err()
	}
	err := limit(1)
	sleep(c.ctx, between(dice, 0.2, 3))
	return c.mended(err) && c.mended(limit(0))
}
