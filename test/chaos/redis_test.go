package chaos

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/redis/go-redis/v9"

	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/store/redis/redisclient"
)

// A node is one Redis process.
type node struct {
	service localstack.Service
	client  *redis.Client
}

// A pair is a master and a spare, behind an address that follows the master, as a rented Redis has.
type pair struct {
	master, spare node
	// front is the way of commands to the master, and link that of the spare while it is a replica.
	front, link *toxiproxy.Proxy
}

func (s *site) addRedis(name string) {
	start := func(service localstack.Service) node {
		// Redis writes each change to its file before it answers, so a crash of the process loses none.
		address := stacktest.Redis(s.t, s.stack, service, stacktest.RedisVersion, "appendonly yes", "appendfsync no", "repl-diskless-sync-delay 0")
		client := redis.NewClient(&redis.Options{Addr: address, DialTimeout: ownPatience, ReadTimeout: ownPatience})
		s.t.Cleanup(func() { _ = client.Close() })
		return node{service, client}
	}
	p := &pair{master: start(localstack.Service(name + "-a")), spare: start(localstack.Service(name + "-b"))}
	address := p.master.client.Options().Addr
	p.front, p.link = s.newProxy(address), s.newProxy(address)
	s.add(name, p.master.service, true, address)
	s.servers[name].pair, s.servers[name].address = p, p.front.Listen
}

// failOver promotes a replica of each server after it has fallen behind. It counts only if writes were lost.
func (c *campaign) failOver(names ...string) func(*rand.Rand) bool {
	return func(dice *rand.Rand) bool {
		var servers []*server
		for _, name := range names {
			s := c.servers[name]
			s.Lock()
			defer s.Unlock()
			if c.ctx.Err() != nil || !c.mended(s.pair.replicate()) {
				return false
			}
			servers = append(servers, s)
		}
		for _, s := range servers {
			_, err := s.pair.link.Toxics.AddToxicJson(strings.NewReader(`{"type":"timeout","stream":"downstream"}`))
			c.mended(err)
		}
		sleep(c.ctx, between(dice, 0.3, 3))

		defer c.rules.rewind()()
		var lost int64
		for _, s := range servers {
			tail := replicationOffset(s.pair.master) - replicationOffset(s.pair.spare)
			c.note("the replica of %s lacks %d bytes", s.name, tail)
			lost += tail
			c.mended(c.promote(s))
		}
		return lost > 0
	}
}

// replicate makes the spare a replica, and waits until it has caught up and could survive a crash.
func (p *pair) replicate() error {
	ctx := context.Background()
	host, port, _ := net.SplitHostPort(p.link.Listen)
	if err := p.spare.client.Do(ctx, "replicaof", host, port).Err(); err != nil {
		return err
	}
	online := func() bool {
		return strings.Contains(p.master.client.Info(ctx, "replication").Val(), "state=online") &&
			strings.Contains(p.spare.client.Info(ctx, "replication").Val(), "master_link_status:up")
	}
	saved := func() bool {
		info := p.spare.client.Info(ctx, "persistence").Val()
		return strings.Contains(info, "aof_enabled:1") && strings.Contains(info, "aof_rewrite_in_progress:0") && strings.Contains(info, "aof_rewrite_scheduled:0")
	}
	return patiently(func() error {
		if !online() || !saved() {
			return fmt.Errorf("%s did not become a replica", p.spare.service)
		}
		return redisclient.Wrap(p.master.client).AwaitReplicas(ctx, "")
	})
}

func replicationOffset(n node) int64 {
	info, _ := redisclient.Info(context.Background(), n.client, "Replication")
	offset, _ := strconv.ParseInt(info["master_repl_offset"], 10, 64)
	return offset
}

// promote kills the master, puts the replica in its place, and starts the old master again as the spare.
func (c *campaign) promote(s *server) error {
	ctx, p := context.Background(), s.pair
	errs := []error{c.kill(p.master.service), p.spare.client.Do(ctx, "replicaof", "no", "one").Err()}
	p.master, p.spare = p.spare, p.master
	s.service = p.master.service
	for _, proxy := range []*toxiproxy.Proxy{p.front, p.link, s.proxy} {
		errs = append(errs, proxy.Update(&toxiproxy.Proxy{Listen: proxy.Listen, Upstream: p.master.client.Options().Addr, Enabled: true}))
	}
	p.link.Toxics.ResetToxics(ctx)
	return errors.Join(append(errs, c.up(p.spare.service))...)
}

func (c *campaign) kill(service localstack.Service) error {
	if err := c.stack.Signal(service, syscall.SIGKILL); err != nil {
		return err
	}
	return patiently(func() error {
		_, err := c.stack.Down(context.Background(), service)
		return err
	})
}

func (c *campaign) up(service localstack.Service) error {
	return patiently(func() error {
		_, err := c.stack.Up(context.Background(), service)
		return err
	})
}

// restore takes a dump, lets the site go on for a while, and then starts Redis from that dump.
func (c *campaign) restore(s *server, dice *rand.Rand) bool {
	ctx, master := context.Background(), s.pair.master
	dir := master.client.ConfigGet(ctx, "dir").Val()["dir"]
	if !c.mended(master.client.Save(ctx).Err()) {
		return false
	}
	sleep(c.ctx, between(dice, 3, 20))

	c.restores.Add(1)
	rewound := c.rules.rewind()
	promised := make([]bounds, len(c.datasets))
	for i, d := range c.datasets {
		promised[i] = d.beforeRestore()
	}
	// A dump is a valid append-only file, and Redis takes one of this name if it has no other.
	err := errors.Join(
		c.kill(master.service),
		os.RemoveAll(filepath.Join(dir, "appendonlydir")),
		os.Rename(filepath.Join(dir, "dump.rdb"), filepath.Join(dir, "appendonly.aof")))
	if err == nil {
		err = c.up(master.service)
	}
	rewound()
	c.restores.Add(1)
	c.restoredAt.Store(time.Now().Unix())
	c.note("Redis has been restored")

	for i, d := range c.datasets {
		d.checkRestoreAlert(promised[i])
	}
	return c.mended(err)
}

// beforeRestore lifts every promise, and returns those that stood.
func (d *dataset) beforeRestore() (stood bounds) {
	d.promise(func(b *bounds) {
		stood = *b
		*b = bounds{epoch: b.epoch + 1, mayBePaused: true, restored: true}
	})
	return stood
}

// checkRestoreAlert demands an alert if the restore has broken a promise that stood.
func (d *dataset) checkRestoreAlert(stood bounds) {
	_, first, _ := d.feeder(d.ctx, "status", d.name)
	_, second, _ := d.feeder(d.ctx, "status", d.name)
	if len(first) == 0 || len(second) == 0 || first[0].Get("error").Exists() || !second[0].Get("live").Exists() {
		return
	}
	live := second[0].Get("live")
	older := stood.floor > 0 && live.Get("input").Str < d.partition(stood.floor)
	undone := stood.pinned != "" && live.Get("version").Str != stood.pinned
	operatorActed := d.promised().epoch != stood.epoch+1
	switch alerts := first[0].Get(`alerts.#(name=="restored")`).Exists(); {
	case alerts:
		d.tally(readsHeading, d.name+": alert of a restore")
	case (older || undone) && !operatorActed:
		d.violate("4 or 5", "%s: a restore has broken %+v, and status has no alert: %s", d.name, stood, first[0])
	}
}
