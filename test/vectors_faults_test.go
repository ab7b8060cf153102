package test

import (
	"errors"
	"fmt"
	"sync/atomic"
	"testing"

	"feeder/internal/fault"
	"feeder/internal/localstack"
	"feeder/internal/localstack/testwait"
	"feeder/internal/run/catalog"
	"feeder/internal/run/receipt"
	"feeder/internal/store/milvus/milvustest"
)

// vectorBatch is the most rows that one insert holds.
const vectorBatch = 8192

var errOutage = errors.New("injected outage")

// disturb gives the calls to one method to the fault, and lets all others pass.
func disturb(x *milvustest.P, method string, fault func(forward func() error) error) {
	x.Inject(func(called string, forward func() error) error {
		if called == method {
			return fault(forward)
		}
		return forward()
	})
}

// disturbLoad gives a candidate's load to the fault. Lite counts a new collection as
// loaded, so the candidate is first released whenever its index is asked after.
func (v *vectorProject) disturbLoad(x *milvustest.P, fault func(forward func() error) error) {
	x.Inject(func(method string, forward func() error) error {
		if method == "LoadCollection" {
			return fault(forward)
		}
		if err := forward(); err != nil || method != "DescribeIndex" {
			return err
		}
		c, err := v.store.Catalog(v.t.Context())
		if candidate := c.Newest(catalog.Loading); candidate != nil {
			err = v.direct.Release(v.t.Context(), v.store.CollectionName(candidate.ID))
		}
		return err
	})
}

func TestCrashAroundTheAliasSwitchConvergesOnOneVersion(t *testing.T) {
	onBothEditions(t, func(t *testing.T, edition localstack.Service) {
		t.Helper()
		const n = 50
		v := newVectorProject(t, edition, embeddingsFile+keepLittle+"budget: {publish: &quick {stall: 4s}, confirm: *quick}")
		x := v.throughMilvusProxy()
		worker, _ := v.worker()
		live := v.publish(embeddings(n, 0))
		w := v.watch()
		defer w.stop()

		for before, aliasMoves := range []bool{false, true} {
			d, wait := newDam(t)
			disturb(x, "AlterAlias", func(forward func() error) error {
				if aliasMoves {
					_ = forward()
				}
				wait()
				return errOutage
			})
			v.write("users.csv", embeddings(n, before+1))
			run := v.begin("run")
			testwait.Until(t, "the run is at the alias", d.reached.Load)
			must(t, worker.Kill())
			x.Heal()

			// Until a worker is back, status tells the truth about the alias.
			s, served, alerts := v.status(), live.Version, "damaged"
			if aliasMoves {
				served, alerts = s.Live.ID, ""
			}
			equal(t, "the alias serves", s.AliasServes, v.store.CollectionName(served))
			equal(t, "alerts", v.alerts(), alerts)
			w.sees(s.Live.ID, before+1)

			worker, _ = v.worker()
			next := run.receipt(0)
			v.answers(next.Version, before+1)
			v.keeps(live, next)
			equal(t, "states", v.states(), "live standby")
			equal(t, "alerts", v.alerts(), "")
			live = next
		}
	})
}

func TestLoadOrAliasThatIsNotInEffectIsNoSuccess(t *testing.T) {
	onBothEditions(t, func(t *testing.T, edition localstack.Service) {
		t.Helper()
		const n = 50
		v := newVectorProject(t, edition, embeddingsFile+keepLittle)
		x := v.throughMilvusProxy()
		first := v.publish(embeddings(n, 0))
		w := v.watch()
		defer w.stop()

		v.configure(embeddingsFile + keepLittle + "budget: {index: {attempts: 2, backoff: 10ms}}")
		v.disturbLoad(x, func(func() error) error { return errOutage })
		v.write("users.csv", embeddings(n, 1))
		equal(t, "kind of failure when the load fails", v.do(1, "run").ErrorKind, fault.Stuck)
		v.answers(first.Version, 0)

		v.configure(embeddingsFile + keepLittle)
		d, wait := newDam(t)
		v.disturbLoad(x, func(forward func() error) error {
			wait()
			return forward()
		})
		run := v.begin("run")
		testwait.Until(t, "the run waits for the load", d.reached.Load)
		v.answers(first.Version, 0)
		d.open()
		second := run.receipt(0)
		v.answers(second.Version, 1)

		v.configure(embeddingsFile + keepLittle + "budget: {publish: &few {attempts: 2, backoff: 10ms}, confirm: *few}")
		disturb(x, "AlterAlias", func(func() error) error { return nil })
		v.write("users.csv", embeddings(n, 2))
		contains(t, v.do(1, "run").Error, "alias", second.Version+" is live")
		x.Heal()
		v.answers(second.Version, 1)
		v.keeps(first, second)

		// Someone moves the alias by hand, and the next run repairs it with nothing else to do.
		v.outsider.SetAlias(v.store.Alias(), v.collection(first))
		equal(t, "the alias serves", v.status().AliasServes, v.collection(first))
		contains(t, v.alerts(), "damaged")
		v.write("users.csv", embeddings(n, 1))
		equal(t, "outcome", v.do(0, "run").Outcome, receipt.Unchanged)
		v.answers(second.Version, 1)
		equal(t, "alerts", v.alerts(), "")
	})
}

func TestRetriedInsertAndDuplicateIDAreStoredOnce(t *testing.T) {
	onBothEditions(t, func(t *testing.T, edition localstack.Service) {
		t.Helper()
		const n = 1000
		v := newVectorProject(t, edition, embeddingsFile)
		x := v.throughMilvusProxy()
		// The first insert is stored and its reply lost. A copy of it then lands after the retry.
		var (
			lost, landed atomic.Bool
			late         = make(chan func() error, 1)
		)
		x.Inject(func(method string, forward func() error) error {
			switch {
			case method == "Insert" && !lost.Swap(true):
				_ = forward()
				late <- forward
				return errOutage
			case method == "Flush" && lost.Load() && !landed.Swap(true):
				if err := (<-late)(); err != nil {
					t.Error(err)
				}
			}
			return forward()
		})
		v.write("users.csv", embeddings(n, 0)+"700,\"[0,0,0,0,0,0,0,7]\"\n"+"700,\"[1,2]\"\n")
		v.configure(embeddingsFile + "validate: {invalid_rows: 1%}")
		held := v.do(3, "run")
		equal(t, "the late copy has landed", landed.Load(), true)
		equal(t, "counts", held.Counts, receipt.Counts{Read: n + 2, Written: n, Superseded: 1, DeadLettered: 1})
		equal(t, "failed checks", held.Findings.Failed().Names(), []string{"duplicate_keys"})
		contains(t, held.Error, "users.csv line 701", "users.csv line 1002", `"700"`)

		v.do(0, "approve")
		equal(t, "rows in Milvus", v.outsider.Count(v.collection(held)), n)
		equal(t, "the last valid row of the id", string(v.get("700").Value), `{"embedding":[0,0,0,0,0,0,0,7]}`)
		v.answers(held.Version, 0)
	})
}

func TestDroppedInsertBlocksTheSwitchAndKeepsTheRollbackTarget(t *testing.T) {
	onBothEditions(t, func(t *testing.T, edition localstack.Service) {
		t.Helper()
		const n = 50
		v := newVectorProject(t, edition, embeddingsFile+keepLittle)
		x := v.throughMilvusProxy()
		v.worker()
		good := v.publish(embeddings(n, 0))
		v.publish(embeddings(n, 1))
		equal(t, "outcome", v.do(0, "run").Outcome, receipt.Unchanged)
		bad := v.do(0, "run", "--republish")

		var dropped atomic.Bool
		disturb(x, "Insert", func(forward func() error) error {
			if !dropped.Swap(true) {
				return nil
			}
			return forward()
		})
		v.write("users.csv", embeddings(vectorBatch+1, 2))
		failed := v.do(1, "run")
		equal(t, "kind", failed.ErrorKind, fault.Corrupt)
		contains(t, failed.Error, "stored: expected 8,193 rows, found ")
		v.answers(bad.Version, 1)
		v.keeps(good, bad)

		v.do(0, "rollback")
		v.answers(good.Version, 0)
	})
}

func TestVectorCountsAreExactAroundABatch(t *testing.T) {
	onBothEditions(t, func(t *testing.T, edition localstack.Service) {
		t.Helper()
		v := newVectorProject(t, edition, embeddingsFile+keepLittle+"index: {type: FLAT}")
		sizes := []int{vectorBatch - 1, vectorBatch, vectorBatch + 1, 2*vectorBatch + 1}
		if edition != localstack.Milvus {
			sizes = sizes[3:] // Feeder cuts the batches, and each publish is slow on the full server
		}
		for _, n := range sizes {
			r := v.publish(embeddings(n, 0))
			equal(t, "counts", r.Counts, receipt.Counts{Read: int64(n), Written: int64(n)})
			equal(t, "rows in Milvus", v.outsider.Count(v.collection(r)), int64(n))
			equal(t, "the last row is found", v.get(fmt.Sprint(n)).Found, true)
		}
	})
}
