package chaos

import (
	"context"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"

	"feeder/internal/localstack/stacktest"
	"feeder/test/program"
)

// oldLimits is a config from before the site had checks, and from when its tags came from a file that no longer changes.
func (c *campaign) oldLimits() *strings.Replacer {
	const lax = "validate: {row_count: {max_drop: 100%}}"
	c.write("old-tags.csv", tagsEdition(1))
	return strings.NewReplacer(
		"source: {file: users/dt=*}", "source: {file: users/dt=*}\n    "+lax,
		"source: {file: vectors/dt=*}", "source: {file: vectors/dt=*}\n    "+lax,
		"source: {file: popular/dt=*}", "source: {file: popular/dt=*}, "+lax,
		"file: tags.csv", "file: old-tags.csv")
}

// oldRedis is a config from before the data moved.
func (c *campaign) oldRedis() *strings.Replacer {
	return strings.NewReplacer(c.servers["redis"].proxy.Listen, c.servers["redis"].proxy.Listen+"/1")
}

// oldWorker runs a further worker for a while, whose config lacks an edit that the others and the commands have.
func (c *campaign) oldWorker(name string, undo func() *strings.Replacer) func(*rand.Rand) bool {
	return func(dice *rand.Rand) bool {
		current, err := os.ReadFile(filepath.Join(c.dir, "feeder.yaml"))
		if !c.mended(err) {
			return false
		}
		c.write(name+".yaml", undo().Replace(string(current)))
		cmd := c.program(c.worker, program.Feeder, "-c", name+".yaml", "worker", "--listen", stacktest.FreeAddress(c.t))
		p := &process{}
		ctx, stop := context.WithTimeout(c.ctx, between(dice, 8, 20))
		defer stop()
		context.AfterFunc(ctx, func() {
			if running := p.current.Load(); running != nil {
				_ = running.Kill() // another fault may have been first
			}
		})
		began := time.Now()
		err = c.watch(p, cmd, c.openLog(name))
		c.note("%s has ended after %s: %v", name, time.Since(began), err)
		if cmd.ProcessState != nil && cmd.ProcessState.Exited() {
			return c.mended(err)
		}
		return true
	}
}
