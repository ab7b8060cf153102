package operations

import (
	"context"
	"net/http"
	"runtime/pprof"
	"strings"
	"testing"

	"feeder/internal/localstack/testwait"
	"feeder/serving/api"
	"feeder/test/e2e"
)

// goroutinesOf returns the stacks of the goroutines in Feeder's code that carry a label, which each inherits from the one
// that starts it. It leaves out workflows, which Temporal's SDK caches for as long as the process has any worker.
func goroutinesOf(t *testing.T, label string) (stacks []string) {
	t.Helper()
	var profile strings.Builder
	e2e.Must(t, pprof.Lookup("goroutine").WriteTo(&profile, 1))
	for stack := range strings.SplitSeq(profile.String(), "\n\n") {
		own := strings.Contains(stack, "\tfeeder/") && !strings.Contains(stack, "\tfeeder/workflows")
		if own && strings.Contains(stack, `"`+label+`"`) {
			stacks = append(stacks, stack)
		}
	}
	return stacks
}

func TestStoppedProgramsLeaveNoGoroutines(t *testing.T) {
	s := e2e.NewShop(t, "users", "movies", "popular", "editorial")
	s.Decree(e2e.BlockAuthorRule("s13"))
	s.TakeChanges()
	const settings = "item: {features: movies, author: studio}\nuser: {features: users}\nscenes: {default: {recall: popular}}"
	labelled := func(start func()) {
		pprof.Do(t.Context(), pprof.Labels("site", s.Site), func(context.Context) { start() })
	}

	var worker *e2e.Command
	labelled(func() { worker = s.StartWorker() })
	s.Run("users", "movies", "popular", "editorial")
	s.Write("feeder.yaml", s.Config("monitor: {every: 1s}"))
	testwait.Until(t, "the worker has reloaded", func() bool { return strings.Contains(worker.Stderr.String(), "msg=reloaded") })

	var server, front *e2e.Counter
	labelled(func() {
		server = s.ServeWith(settings)
		front = s.PumpkinBefore(server.URL, settings)
	})
	server.Expect(http.StatusNoContent, http.MethodPost, "/v1/admin/reload", "")
	testwait.Until(t, "answers are normal", func() bool { return front.Ask(api.Request{User: "fan"}).Step == api.Normal })
	left := goroutinesOf(t, s.Site)
	e2e.Equal(t, "the programs' goroutines carry the label", len(left) > 0, true)

	front.Stop()
	server.Stop()
	worker.Interrupt()
	worker.Wait(0)
	defer func() { t.Log(strings.Join(left, "\n\n")) }()
	testwait.Until(t, "every goroutine has ended", func() bool {
		left = goroutinesOf(t, s.Site)
		return len(left) == 0
	})
}
