// Package action is what an operator can do to a site, whether from the command line or from the console.
// Every action takes a receipt.Operator, and leaves a receipt that says who asked for it and why.
//
// Running, reconciling, replaying, approving, rejecting and rolling back are workflows: Site.Start
// starts one, and Run.Wait waits for it. The other actions take effect before they return.
package action

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"go.temporal.io/sdk/client"

	"feeder/internal/config"
	"feeder/internal/fault"
	"feeder/internal/ops/engine"
	"feeder/internal/run/receipt"
	"feeder/internal/site/servers"
	"feeder/internal/site/stores"
	"feeder/internal/spec"
	"feeder/internal/store/redis/ledger"
	"feeder/starters"
)

const (
	// maxOperatorText bounds a name and a reason, in characters.
	maxOperatorText = 1000
	// ledgerTimeout bounds the wait for the ledger, which a command that leaves its work to others may be unable to reach.
	ledgerTimeout = 3 * time.Second
)

// Site acts on one site. It is safe for concurrent use if its functions are.
type Site struct {
	Config *config.Config
	Stores *stores.Stores
	// Temporal returns a client, which the caller closes. An action calls it at most once, and only if it needs Temporal.
	Temporal func(context.Context) (client.Client, error)
	// Progress is told in a line what an action is doing, and what it warns of.
	Progress func(subject, line string)
}

func (s Site) starter(ctx context.Context, subject string) (starters.Starter, error) {
	temporal, err := s.Temporal(ctx)
	return starters.Starter{Client: temporal, Site: s.Config.Site, Progress: func(line string) { s.Progress(subject, line) }}, err
}

func (s Site) servers() servers.Site { return servers.Site{Config: s.Config, Stores: s.Stores} }

func (s Site) withLedger(ctx context.Context, pipeline string, do func(context.Context, *ledger.Ledger) error) error {
	l, err := s.Stores.Ledger(ctx, pipeline)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, ledgerTimeout)
	defer cancel()
	return do(ctx, l)
}

func checkOperator(who receipt.Operator) error {
	if utf8.RuneCountInString(who.By) > maxOperatorText || utf8.RuneCountInString(who.Reason) > maxOperatorText {
		return fault.Config.Errorf("a name or a reason may have at most %d characters; nothing was done", maxOperatorText)
	}
	return nil
}

// change does an action that needs no workflow, and files its receipt however it ends. The function do says what it has changed.
// A receipt that cannot be filed is a warning, so that a schedule can be paused while the ledger is down.
func (s Site) change(ctx context.Context, who receipt.Operator, pipeline string, action receipt.Action, do func() (string, error)) error {
	err := checkOperator(who)
	if err != nil {
		return err
	}
	r := receipt.Receipt{Pipeline: pipeline, Action: action, Operator: who, Outcome: receipt.Done, Run: rand.Text()}
	r.Times.Start = time.Now().UTC()
	r.Change, err = do()
	r.Times.End = time.Now().UTC()
	if err != nil {
		r.Outcome, r.ErrorKind, r.Error = receipt.Failed, fault.KindOf(err), err.Error()
	}
	file := func(ctx context.Context, l *ledger.Ledger) error { return l.AddChange(ctx, r) }
	unfiled := s.withLedger(context.WithoutCancel(ctx), pipeline, file)
	if unfiled != nil && err == nil {
		s.Progress(pipeline, "warning: this is done, but has no receipt: "+unfiled.Error())
	}
	return err
}

// Receipts returns all that the ledger keeps of a pipeline's runs and other actions, newest first.
func (s Site) Receipts(ctx context.Context, pipeline string) ([]receipt.Receipt, error) {
	l, err := s.Stores.Ledger(ctx, pipeline)
	if err != nil {
		return nil, err
	}
	runs, err := l.Receipts(ctx, 0)
	if err != nil {
		return nil, err
	}
	changes, err := l.Changes(ctx, 0)
	all := slices.Concat(changes, runs)
	slices.SortStableFunc(all, func(a, b receipt.Receipt) int { return b.Times.End.Compare(a.Times.End) })
	return all, err
}

// DropDeadLetters deletes the dead letters of a version or, with no version, those that matter now.
func (s Site) DropDeadLetters(ctx context.Context, who receipt.Operator, p spec.Pipeline, version string) (dropped int64, _ error) {
	letters, err := engine.OpenDeadLetters(ctx, s.Stores, p, version)
	if err != nil {
		return 0, err
	}
	err = s.change(ctx, who, p.Name, receipt.DropDeadLetters, func() (string, error) {
		dropped, err = letters.Drop(ctx)
		change := fmt.Sprintf("dead letters dropped: %d", dropped)
		if version != "" {
			change += ", of version " + version
		}
		return change, err
	})
	return dropped, err
}
