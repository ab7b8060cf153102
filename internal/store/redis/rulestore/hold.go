package rulestore

import (
	"context"
	"encoding/json"

	"feeder/internal/fault"
	"feeder/internal/run/checks"
)

var (
	commitHold = script(inTurn(`
evenWhenFull()
if redis.call('EXISTS', STAGED) == 1 then
  redis.call('UNLINK', HELD)
  redis.call('RENAME', STAGED, HELD)
end
redis.call('HDEL', META, 'approved', 'rejected')
return redis.call('HSET', META, 'held', ARGV[3], 'held_id', ARGV[4], 'held_as_of', ARGV[5], 'held_chunks', ARGV[6])`))

	rejectHold = script(`
evenWhenFull()
local held = redis.call('HGET', META, 'held_id')
if held and (ARGV[1] == '' or ARGV[1] == held) then
  redis.call('HDEL', META, 'held', 'held_id', 'held_as_of')
  redis.call('HSET', META, 'rejected', held)
  redis.call('UNLINK', HELD)
  return {1, ''}
end
return {(not held and ARGV[1] == redis.call('HGET', META, 'rejected')) and 1 or 0, held or ''}`)
)

// hold writes a plan's harmless part, and keeps the plan.
func (r *reconciler) hold(ctx context.Context, p *plan, keepHold bool, m meta) (_ Report, err error) {
	units, report := p.split()
	if err := r.execute(ctx, units, &report); err != nil {
		return Report{}, err
	}
	report.HeldID, err = r.keep(ctx, p, report.Findings, keepHold, m)
	return report, err
}

// keep stores a plan for an operator, unless an earlier hold is to be kept. It returns the id of what is held.
func (r *reconciler) keep(ctx context.Context, p *plan, findings checks.Findings, keepHold bool, m meta) (string, error) {
	if keepHold {
		return m["held_id"], nil
	}
	chunks, err := r.stage(ctx, p)
	if err != nil {
		return "", err
	}
	id := p.Report.HeldID
	held, err := json.Marshal(Held{ID: id, Failed: findings.Failed()})
	if err != nil {
		return "", err
	}
	err = r.run(ctx, commitHold, r.args(held, id, timeKey(p.Report.AsOf), chunks)...).Err()
	return id, r.failed("store the held snapshot", err)
}

// Approve applies the held snapshot, which must have the id if one is given, and spares what has changed
// since it was held. A repeat, by that id or under the same fence, gives the same report. Progress may be nil.
func (s *Store) Approve(ctx context.Context, id string, fence int64, progress func(done int)) (Report, error) {
	r := reconciler{Store: s, advance: counting(progress)}
	m, err := r.begin(ctx, fence)
	if err != nil {
		return Report{}, err
	}
	held, approved := m["held_id"], m["approved"]
	if approved != "" && (id == approved || id == "" && fence != 0 && fence == m.number("approved_fence")) {
		report, err := document[Report](m, "report")
		if err != nil || report == nil {
			return Report{}, err
		}
		return *report, nil
	}
	if held == "" || id != "" && id != held {
		return Report{}, s.notHeld(id, held)
	}
	p, err := r.loadHeld(ctx, int(m.number("held_chunks")))
	if err != nil {
		return Report{}, err
	}
	return r.carryOut(ctx, p, false, held)
}

// Reject drops the held snapshot, which must have the id if one is given. A repeat by that id succeeds.
// If only the lifting of unlisted blocks is held, later snapshots leave those blocks alone too. Progress may be nil.
func (s *Store) Reject(ctx context.Context, id string, progress func(done int)) error {
	r := reconciler{Store: s, advance: counting(progress)}
	if err := r.keepUnlisted(ctx, id); err != nil {
		return err
	}
	reply, err := s.run(ctx, rejectHold, id).Slice()
	if err != nil {
		return s.failed("drop the held snapshot", err)
	}
	held, _ := reply[1].(string)
	if reply[0] != int64(1) {
		return s.notHeld(id, held)
	}
	return nil
}

func (r *reconciler) keepUnlisted(ctx context.Context, id string) error {
	m, _, err := r.readMeta(ctx, "read the held snapshot")
	if err != nil {
		return err
	}
	if held := m["held_id"]; held == "" || id != "" && id != held {
		return nil
	}
	p, err := r.loadHeld(ctx, int(m.number("held_chunks")))
	switch {
	case fault.KindOf(err) == fault.Corrupt:
		return nil // a damaged hold can still be dropped
	case err != nil || !p.OnlyLifts:
		return err
	}
	return r.execute(ctx, p.keepAll, &Report{})
}

func (s *Store) notHeld(id, held string) error {
	if held == "" {
		return fault.Refused.Errorf("%s: no snapshot is held", s.name)
	}
	return fault.Refused.Errorf("%[1]s: the held snapshot is %[2]s, not %.80[3]q (see: feeder status %[1]s)", s.name, held, id)
}
