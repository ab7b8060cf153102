package chaos

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"
	"go.temporal.io/api/workflowservice/v1"
)

// A dataset is a pipeline that publishes whole versions, the operator who runs it, and what readers may see of it.
// Its input comes in numbered editions, and every row tells which edition it is of.
type dataset struct {
	*campaign
	name string
	// parts returns an edition's files.
	parts func(edition int) []string
	// badRows is how many rows of each edition must be set aside.
	badRows int64
	// keys returns all keys that any edition has. Each edition has the first, and the last few are in only some.
	keys func() []string
	// editionOf reads the first key's value.
	editionOf func(value gjson.Result) int
	// fault says what is wrong with a key's value, which is null if it was not found.
	fault func(edition int, key string, value gjson.Result) string

	turns int

	mu       sync.Mutex
	landed   int
	bounds   bounds
	editions map[string]int
	all      []string
}

// Bounds are what the operator has been promised. The epoch rises when a promise is lifted.
type bounds struct {
	epoch int
	// floor is the edition of the last green run, and pinned the version that a rollback restored.
	floor  int
	pinned string
	// mayBePaused is set from a rollback or a restore of Redis until the next green run, and restored from the latter.
	mayBePaused, restored bool
}

// shrunken editions have lost most of their rows, and must never be seen.
func shrunken(edition int) bool { return edition%7 == 3 }

func day(edition int) time.Time { return time.Date(2020, 1, edition, 0, 0, 0, 0, time.UTC) }

func (d *dataset) partition(edition int) string {
	return d.name + "/dt=" + day(edition).Format(time.DateOnly)
}

// land returns a new edition, and how many rows it has.
func (d *dataset) land() (edition int, rows int64) {
	d.mu.Lock()
	d.landed++
	edition = d.landed
	d.mu.Unlock()
	for n, part := range d.parts(edition) {
		d.write(fmt.Sprintf("%s/part-%d.csv", d.partition(edition), n), part)
		rows += int64(strings.Count(part, "\n") - 1)
	}
	d.write(d.partition(edition)+"/_SUCCESS", "")
	_ = os.RemoveAll(filepath.Join(d.dir, d.partition(edition-10))) // only to bound the disk
	return edition, rows
}

func (d *dataset) promise(change func(*bounds)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	change(&d.bounds)
}

// promiseUnlessRestored is for what a command has promised, given the count of restores at its start.
func (d *dataset) promiseUnlessRestored(restores int64, change func(*bounds)) {
	d.promise(func(b *bounds) {
		if restores%2 == 0 && restores == d.restores.Load() {
			change(b)
		}
	})
}

func (d *dataset) promised() (now bounds) {
	d.promise(func(b *bounds) { now = *b })
	return now
}

// beforeRollback lifts the promises of which version is live.
func (d *dataset) beforeRollback() {
	d.promise(func(b *bounds) { *b = bounds{epoch: b.epoch + 1, mayBePaused: true, restored: b.restored} })
}

// turn is one thing that the operator does.
func (d *dataset) turn() {
	d.turns++
	switch d.turns % 5 {
	case 2:
		d.rollBack()
	case 4:
		d.command("reconcile", d.name)
	default:
		d.publish()
	}
}

// publish lands an edition, and reports whether it went live.
func (d *dataset) publish() bool {
	edition, rows := d.land()
	restores := d.restores.Load()
	code, receipt := d.command("run", d.name)
	if counts := receipt.Get("counts"); receipt.Get("outcome").Str == "published" && receipt.Get("input").Str == d.partition(edition) {
		if counts.Get("read").Int() != rows || counts.Get("written").Int() != rows-d.badRows || counts.Get("dead_lettered").Int() != d.badRows {
			d.violate("10", "%s: edition %d has %d rows, and its run counts %s", d.name, edition, rows, counts)
		}
		code, letters, _ := d.feeder(d.ctx, "dlq", "list", d.name, "--version", receipt.Get("version").Str)
		if code == 0 && int64(len(letters)) != d.badRows {
			d.violate("10", "%s: edition %d has the dead letters %s", d.name, edition, letters)
		}
	}
	if code == exitHeld && !shrunken(edition) && receipt.Get("input").Str == d.partition(edition) {
		if !d.promised().mayBePaused {
			d.violate("2", "%s: sound edition %d was held: %s", d.name, edition, receipt.Get("error"))
		}
		d.promise(func(b *bounds) { b.epoch, b.pinned = b.epoch+1, "" })
		code, receipt = d.command("approve", d.name, receipt.Get("version").Str)
	} else if code == exitHeld && edition%2 == 0 {
		d.command("reject", d.name, receipt.Get("version").Str)
	}
	if code != 0 {
		return false
	}
	if shrunken(edition) {
		d.violate("9", "%s: the run of shrunken edition %d was green: %s", d.name, edition, receipt)
	}
	d.promiseUnlessRestored(restores, func(b *bounds) { b.floor, b.mayBePaused, b.restored = edition, false, false })
	d.check(d.sample())
	return true
}

// rollBack races a run. Once publishing has gone on, the rollback's workflow is reset, and must not act again.
func (d *dataset) rollBack() {
	d.beforeRollback()
	restores := d.restores.Load()
	d.land()
	var racing sync.WaitGroup
	racing.Go(func() { d.command("run", d.name) })
	sleep(d.ctx, time.Duration(d.turns%4)*150*time.Millisecond)
	code, receipt := d.command("rollback", d.name)
	rolledBack := code == 0 && receipt.Get("outcome").Str == "rolled_back"
	if rolledBack {
		d.promiseUnlessRestored(restores, func(b *bounds) { b.pinned = receipt.Get("version").Str })
		d.check(d.sample())
	} else {
		d.await("11", "no rollback is running", d.noRollbackRuns)
	}
	racing.Wait()
	if d.publish() && rolledBack {
		d.replay(receipt.Get("workflow_id").Str, receipt.Get("run_id").Str, ".rollback")
		d.check(d.sample())
	}
}

func (d *dataset) noRollbackRuns() bool {
	sleep(d.ctx, time.Second) // the list lags
	query := fmt.Sprintf("WorkflowId STARTS_WITH '%s/%s/rollback' AND ExecutionStatus = 'Running'", d.site.name, d.name)
	running, err := d.temporal.CountWorkflow(d.ctx, &workflowservice.CountWorkflowExecutionsRequest{Query: query})
	return err == nil && running.GetCount() == 0
}
