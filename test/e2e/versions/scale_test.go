package versions

import (
	"flag"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"

	"feeder/internal/fault"
	"feeder/internal/localstack"
	"feeder/internal/localstack/testwait"
	"feeder/internal/run/receipt"
	"feeder/internal/spec"
	"feeder/test/e2e"
)

var partRows = flag.Int("part-rows", 12, "rows in each of the 10,000 parts; from 1000 on, a load has the most tasks that it can")

func eventsOf(p *e2e.Project, r receipt.Receipt) (events []*history.HistoryEvent) {
	p.T.Helper()
	for each := p.Temporal().GetWorkflowHistory(p.T.Context(), r.Workflow, r.Run, false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); each.HasNext(); {
		event, err := each.Next()
		e2e.Must(p.T, err)
		events = append(events, event)
	}
	return events
}

func TestWorkersShareOneFileAndOneThrottle(t *testing.T) {
	const rows, perSecond = 100_000, 20_000
	p := e2e.NewProject(t, fmt.Sprintf("source: {file: users.parquet}\nkey: ID\nthrottle: {rate: %d/s, slow: 500ms}", perSecond))
	all := make([]struct{ ID, Age int64 }, rows)
	for i := range all {
		all[i].ID = int64(i)
	}
	e2e.Must(t, parquet.WriteFile(filepath.Join(p.Dir, "users.parquet"), all, parquet.MaxRowsPerRowGroup(rows/2)))
	for range 2 {
		_, output := p.Process("worker", "--loads", "1")
		testwait.Until(t, "the worker has started", func() bool { return strings.Contains(output.String(), "msg=working") })
	}
	p.HasWorker = true
	r := p.Do(0, "run")
	e2e.Equal(t, "counts", r.Counts, receipt.Counts{Read: rows, Written: rows})

	loads, loaders := map[int64]bool{}, map[string]bool{}
	for _, event := range eventsOf(p, r) {
		loads[event.GetEventId()] = event.GetActivityTaskScheduledEventAttributes().GetActivityType().GetName() == "features.load"
		if started := event.GetActivityTaskStartedEventAttributes(); loads[started.GetScheduledEventId()] {
			loaders[started.GetIdentity()] = true
		}
	}
	e2e.Equal(t, "the workers that loaded", len(loaders), 2)
	// Only the last write's turn is not waited out. No machine is slow enough to fail a lower bound.
	if took := r.Times.Written.Sub(r.Times.Writing); took < rows*9/10*time.Second/perSecond {
		t.Errorf("the load took only %s", took)
	}
}

func TestTenThousandPartsStayWithinTemporalsLimits(t *testing.T) {
	const parts = 10_000
	p := e2e.NewProject(t, "source: {file: lake}\nkey: id\n")
	for part := range parts {
		text := []byte("id,age\n")
		for row := range *partRows {
			text = fmt.Appendf(text, "%d,%d\n", part**partRows+row, row)
		}
		p.Write(fmt.Sprintf("lake/part-%05d.csv", part), string(text))
	}
	p.Write("lake/_SUCCESS", "")
	r := p.Do(0, "run")
	e2e.Equal(t, "rows", r.Counts.Written, int64(parts**partRows))

	events, bytes, largest := eventsOf(p, r), 0, 0
	for _, event := range events {
		bytes, largest = bytes+event.Size(), max(largest, event.Size())
	}
	t.Logf("%d events of %d bytes, the largest of %d", len(events), bytes, largest)
	// These are where Temporal starts to warn.
	if len(events) > 10_240 || bytes > 10<<20 || largest > 256<<10 {
		t.Fail()
	}
}

func TestThrottleHoldsForEveryKindThatLoads(t *testing.T) {
	for kind, c := range map[spec.Kind]struct {
		target   localstack.Service
		settings string
	}{
		spec.Tags:    {localstack.Elasticsearch, "key: id\ntags: edition"},
		spec.Lists:   {localstack.Redis, "group_by: id\nitem: edition\nscore: age"},
		spec.Vectors: {localstack.Milvus, "key: id\nvector: embedding"},
	} {
		t.Run(string(kind), func(t *testing.T) {
			const rows = 3000
			p := e2e.NewProjectOf(t, kind, c.target, "source: {file: users.csv}\nthrottle: {rate: 1000/s, slow: 1s}\n"+c.settings)
			r := p.Publish(strings.Replace(strings.ReplaceAll(e2e.Users(rows, "new"), "\n", ",\"[1,2]\"\n"), `"[1,2]"`, "embedding", 1))
			e2e.Equal(t, "counts", r.Counts, receipt.Counts{Read: rows, Written: rows})
			if took := r.Times.Written.Sub(r.Times.Began); took < 2*time.Second {
				t.Errorf("the load took only %s", took)
			}
		})
	}
}

func TestThrottleBacksOffWhenTheTargetSlows(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile+"throttle: {rate: 50000/s, slow: 20ms}")
	p.ThroughProxy().Inject(func(command []string) ([]string, bool) {
		if e2e.RowsIn(command) > 0 && strings.HasSuffix(command[3], ":0}") {
			<-time.After(25 * time.Millisecond)
		}
		return command, false
	})
	p.Publish(e2e.Users(6000, "new"))
	e2e.Equal(t, "32nds of the rate", p.Redis().HGet(t.Context(), p.Keys("pace")[0], "share").Val(), "2")
}

func TestThrottleThatCannotMeetItsBudgetFailsAtOnce(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile+"throttle: 100/s\nbudget: {load: {total: 10s}}")
	p.Write("users.csv", e2e.Users(2000, "new"))
	for _, r := range []receipt.Receipt{p.Do(2, "run"), p.Do(2, "run", "--dry-run")} {
		e2e.Equal(t, "kind", r.ErrorKind, fault.Config)
		e2e.Contains(t, r.Error, "at throttle.rate, 2000 rows take 20s, and budget.load.total is 10s")
	}
}
