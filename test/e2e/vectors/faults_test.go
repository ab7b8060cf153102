package vectors

import (
	"fmt"
	"sync/atomic"
	"testing"

	"feeder/internal/fault"
	"feeder/internal/localstack"
	"feeder/internal/localstack/testwait"
	"feeder/internal/run/catalog"
	"feeder/internal/run/receipt"
	"feeder/internal/store/milvus/milvustest"
	"feeder/test/e2e"
)

// disturbLoad gives a candidate's load to the fault. Lite counts a new collection as
// loaded, so the candidate is first released whenever its index is asked after.
func disturbLoad(v *e2e.VectorProject, x *milvustest.P, fault func(forward func() error) error) {
	x.Inject(func(method string, forward func() error) error {
		if method == "LoadCollection" {
			return fault(forward)
		}
		if err := forward(); err != nil || method != "DescribeIndex" {
			return err
		}
		c, err := v.Store.Catalog(v.T.Context())
		if candidate := c.Newest(catalog.Loading); candidate != nil {
			err = v.Direct.Store(v.Site, v.Name).Release(v.T.Context(), candidate.ID)
		}
		return err
	})
}

func TestCrashAroundTheAliasSwitchConvergesOnOneVersion(t *testing.T) {
	onBothEditions(t, func(t *testing.T, edition localstack.Service) {
		t.Helper()
		const n = 50
		v := e2e.NewVectorProject(t, edition, e2e.EmbeddingsFile+e2e.KeepLittle+"budget: {publish: &quick {stall: 4s}, confirm: *quick}")
		x := v.ThroughMilvusProxy()
		worker, _ := v.Worker()
		live := v.Publish(e2e.Embeddings(n, 0))
		w := watch(v)
		defer w.Stop()

		for before, aliasMoves := range []bool{false, true} {
			d, wait := e2e.NewDam(t)
			e2e.Disturb(x, "AlterAlias", func(forward func() error) error {
				if aliasMoves {
					_ = forward()
				}
				wait()
				return e2e.ErrOutage
			})
			v.Write("users.csv", e2e.Embeddings(n, before+1))
			run := v.Begin("run")
			testwait.Until(t, "the run is at the alias", d.Reached.Load)
			e2e.Must(t, worker.Kill())
			x.Heal()

			// Until a worker is back, status tells the truth about the alias.
			s, served, alerts := v.Status(), live.Version, "damaged"
			if aliasMoves {
				served, alerts = s.Live.ID, ""
			}
			e2e.Equal(t, "the alias serves", s.AliasServes, v.Store.CollectionName(served))
			e2e.Equal(t, "alerts", v.Alerts(), alerts)
			w.Sees(s.Live.ID, before+1)

			worker, _ = v.Worker()
			next := run.Receipt(0)
			v.Answers(next.Version, before+1)
			keeps(v, live, next)
			e2e.Equal(t, "states", v.States(), "live standby")
			e2e.Equal(t, "alerts", v.Alerts(), "")
			live = next
		}
	})
}

func TestLoadOrAliasThatIsNotInEffectIsNoSuccess(t *testing.T) {
	onBothEditions(t, func(t *testing.T, edition localstack.Service) {
		t.Helper()
		const n = 50
		v := e2e.NewVectorProject(t, edition, e2e.EmbeddingsFile+e2e.KeepLittle)
		x := v.ThroughMilvusProxy()
		first := v.Publish(e2e.Embeddings(n, 0))
		w := watch(v)
		defer w.Stop()

		v.Configure(e2e.EmbeddingsFile + e2e.KeepLittle + "budget: {index: {attempts: 2, backoff: 10ms}}")
		disturbLoad(v, x, func(func() error) error { return e2e.ErrOutage })
		v.Write("users.csv", e2e.Embeddings(n, 1))
		e2e.Equal(t, "kind of failure when the load fails", v.Do(1, "run").ErrorKind, fault.Stuck)
		v.Answers(first.Version, 0)

		v.Configure(e2e.EmbeddingsFile + e2e.KeepLittle)
		d, wait := e2e.NewDam(t)
		disturbLoad(v, x, func(forward func() error) error {
			wait()
			return forward()
		})
		run := v.Begin("run")
		testwait.Until(t, "the run waits for the load", d.Reached.Load)
		v.Answers(first.Version, 0)
		d.Open()
		second := run.Receipt(0)
		v.Answers(second.Version, 1)

		v.Configure(e2e.EmbeddingsFile + e2e.KeepLittle + "budget: {publish: &few {attempts: 2, backoff: 10ms}, confirm: *few}")
		e2e.Disturb(x, "AlterAlias", func(func() error) error { return nil })
		v.Write("users.csv", e2e.Embeddings(n, 2))
		e2e.Contains(t, v.Do(1, "run").Error, "alias", second.Version+" is live")
		x.Heal()
		v.Answers(second.Version, 1)
		keeps(v, first, second)

		// Someone moves the alias by hand, and the next run repairs it with nothing else to do.
		v.Outsider.SetAlias(v.Store.Alias(), collection(v, first))
		e2e.Equal(t, "the alias serves", v.Status().AliasServes, collection(v, first))
		e2e.Contains(t, v.Alerts(), "damaged")
		v.Write("users.csv", e2e.Embeddings(n, 1))
		e2e.Equal(t, "outcome", v.Do(0, "run").Outcome, receipt.Unchanged)
		v.Answers(second.Version, 1)
		e2e.Equal(t, "alerts", v.Alerts(), "")
	})
}

func TestRetriedInsertAndDuplicateIDAreStoredOnce(t *testing.T) {
	onBothEditions(t, func(t *testing.T, edition localstack.Service) {
		t.Helper()
		const n = 1000
		v := e2e.NewVectorProject(t, edition, e2e.EmbeddingsFile)
		x := v.ThroughMilvusProxy()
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
				return e2e.ErrOutage
			case method == "Flush" && lost.Load() && !landed.Swap(true):
				if err := (<-late)(); err != nil {
					t.Error(err)
				}
			}
			return forward()
		})
		v.Write("users.csv", e2e.Embeddings(n, 0)+"700,\"[0,0,0,0,0,0,0,7]\"\n"+"700,\"[1,2]\"\n")
		v.Configure(e2e.EmbeddingsFile + "validate: {invalid_rows: 1%}")
		held := v.Do(3, "run")
		e2e.Equal(t, "the late copy has landed", landed.Load(), true)
		e2e.Equal(t, "counts", held.Counts, receipt.Counts{Read: n + 2, Written: n, Superseded: 1, DeadLettered: 1})
		e2e.Equal(t, "failed checks", held.Findings.Failed().Names(), []string{"duplicate_keys"})
		e2e.Contains(t, held.Error, "users.csv line 701", "users.csv line 1002", `"700"`)

		v.Do(0, "approve")
		e2e.Equal(t, "rows in Milvus", v.Outsider.Count(collection(v, held)), n)
		e2e.Equal(t, "the last valid row of the id", string(v.Get("700").Value), `{"embedding":[0,0,0,0,0,0,0,7]}`)
		v.Answers(held.Version, 0)
	})
}

func TestDroppedInsertBlocksTheSwitchAndKeepsTheRollbackTarget(t *testing.T) {
	onBothEditions(t, func(t *testing.T, edition localstack.Service) {
		t.Helper()
		const n = 50
		v := e2e.NewVectorProject(t, edition, e2e.EmbeddingsFile+e2e.KeepLittle)
		x := v.ThroughMilvusProxy()
		v.Worker()
		good := v.Publish(e2e.Embeddings(n, 0))
		v.Publish(e2e.Embeddings(n, 1))
		e2e.Equal(t, "outcome", v.Do(0, "run").Outcome, receipt.Unchanged)
		bad := v.Do(0, "run", "--republish")

		var dropped atomic.Bool
		e2e.Disturb(x, "Insert", func(forward func() error) error {
			if !dropped.Swap(true) {
				return nil
			}
			return forward()
		})
		v.Write("users.csv", e2e.Embeddings(e2e.VectorBatch+1, 2))
		failed := v.Do(1, "run")
		e2e.Equal(t, "kind", failed.ErrorKind, fault.Corrupt)
		e2e.Contains(t, failed.Error, "stored: expected 8,193 rows, found ")
		v.Answers(bad.Version, 1)
		keeps(v, good, bad)

		v.Do(0, "rollback")
		v.Answers(good.Version, 0)
	})
}

func TestVectorCountsAreExactAroundABatch(t *testing.T) {
	onBothEditions(t, func(t *testing.T, edition localstack.Service) {
		t.Helper()
		v := e2e.NewVectorProject(t, edition, e2e.EmbeddingsFile+e2e.KeepLittle+"index: {type: FLAT}")
		sizes := []int{e2e.VectorBatch - 1, e2e.VectorBatch, e2e.VectorBatch + 1, 2*e2e.VectorBatch + 1}
		if edition != localstack.Milvus {
			sizes = sizes[3:] // Feeder cuts the batches, and each publish is slow on the full server
		}
		for _, n := range sizes {
			r := v.Publish(e2e.Embeddings(n, 0))
			e2e.Equal(t, "counts", r.Counts, receipt.Counts{Read: int64(n), Written: int64(n)})
			e2e.Equal(t, "rows in Milvus", v.Outsider.Count(collection(v, r)), int64(n))
			e2e.Equal(t, "the last row is found", v.Get(fmt.Sprint(n)).Found, true)
		}
	})
}
