package ledger

import "context"

// SaveProject records the path of the config that works on the pipeline from a machine.
func (l *Ledger) SaveProject(ctx context.Context, host, path string) error {
	err := setEvenWhenFull.Run(ctx, l.client, []string{l.key("watch")}, "project:"+host, document[string]{path}).Err()
	return failed("record the project", err)
}

// Project returns what SaveProject stored for a machine, or "".
func (l *Ledger) Project(ctx context.Context, host string) (path string, _ error) {
	return watched[string](ctx, l, "project:"+host)
}

// SaveApplied records that Temporal has been given the pipeline's schedules and resident workflow.
func (l *Ledger) SaveApplied(ctx context.Context) error {
	return failed("record the schedules", setEvenWhenFull.Run(ctx, l.client, []string{l.key("watch")}, "applied", document[bool]{true}).Err())
}

// Applied reports whether SaveApplied has been called.
func (l *Ledger) Applied(ctx context.Context) (bool, error) { return watched[bool](ctx, l, "applied") }
