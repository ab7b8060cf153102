package workflows

import (
	"feeder/activities/step"
	"feeder/activities/versions"
	"feeder/internal/run/catalog"
	"feeder/internal/run/receipt"
)

// versionEngine is the engine of features, lists and vectors.
type versionEngine struct {
	versionRun
	publish publisher
	// warm gets the run's version ready for a switch.
	warm func(versionRun) error
}

func needsNoWarming(versionRun) error { return nil }

func (r versionEngine) approve(id string) error {
	// Choosing first means that a newer version, held while this waits, is not approved unseen.
	if _, err := r.choose(versions.ChooseHeld, id); err != nil {
		return err
	}
	if err := r.takeLease(); err != nil {
		return err
	}
	if err := r.warm(r.versionRun); err != nil {
		return err // the version stays held
	}
	return r.switchTo(true)
}

func (r versionEngine) reject(id string) error {
	held, err := r.choose(versions.ChooseHeld, id)
	if err != nil {
		return err
	}
	r.receipt.Outcome = receipt.Rejected
	return do(r.run, versions.Reject, held)
}

func (r versionEngine) rollBack(id string) error {
	to, err := r.choose(versions.ChooseEarlier, id)
	if err != nil {
		return err
	}
	if to.State == catalog.Live && !to.Restored {
		return r.confirm(receipt.Unchanged)
	}
	if err := r.warm(r.versionRun); err != nil {
		return err
	}
	if err := do(r.run, versions.RollBack, to); err != nil {
		return err
	}
	r.receipt.Times.Loaded = now(r.ctx)
	if err := r.confirm(receipt.RolledBack); err != nil {
		return withNote(err, "the rollback itself is done and stays")
	}
	return nil
}

func (r versionEngine) choose(s step.Step[string, versions.Chosen], id string) (versions.Chosen, error) {
	chosen, err := call(r.run, s, id)
	r.about(chosen.Summary, nil)
	return chosen, err
}

func (r versionEngine) confirmLeftover() error {
	left, err := r.takeOverUnconfirmed()
	if err != nil {
		return err
	}
	if left.Version == "" {
		r.receipt.Outcome = receipt.Unchanged
		return nil
	}
	r.about(left.Summary, []string{"workflow " + left.Workflow + " had made version " + left.Version + " live, and did not confirm it"})
	if left.RolledBack {
		return r.confirm(receipt.RolledBack)
	}
	if err := r.confirm(receipt.Published); err != nil {
		return r.switchBack(err)
	}
	return nil
}

// takeOverUnconfirmed takes the lease for a publish, and then looks again: the lease's last holder may have seen to it.
func (r versionEngine) takeOverUnconfirmed() (versions.Unconfirmed, error) {
	left, err := call(r.run, versions.FindUnconfirmed, step.None{})
	if err != nil || left.Version == "" || left.RolledBack {
		return left, err
	}
	if err := r.takeLease(); err != nil {
		return left, err
	}
	return call(r.run, versions.FindUnconfirmed, step.None{})
}

func (r versionEngine) reconcile(repair bool) error {
	compared, err := call(r.run, versions.Compare, step.None{})
	if err != nil {
		return err
	}
	if err := r.compared(compared, false); err == nil || !repair {
		return err
	}
	// A live version is never edited, so a repair is a new one, with all its checks.
	if err := r.publish(r.versionRun, versions.FetchOptions{Republish: true}); err != nil {
		return err
	}
	r.receipt.Outcome = receipt.Repaired
	return nil
}

func (r versionEngine) retire() error {
	if r.receipt.Version == "" {
		return nil
	}
	return do(r.run, versions.Retire, step.None{})
}
