package operations

import (
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"

	"feeder/internal/localstack/testwait"
	"feeder/internal/ops/status"
	"feeder/test/e2e"
)

// The demo off a terminal is TestMovieLensRecommendationsBeatThePopularityList.
func TestDemo(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile)
	cmd := p.AsProgram("feeder", nil, []string{"demo"})
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(os.Interrupt) }, testwait.Timeout // so that no schedule is left firing
	terminal, err := pty.Start(cmd)
	e2e.Must(t, err)
	var (
		screen e2e.Buffer
		exit   error
	)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_, _ = io.Copy(&screen, terminal) // it fails once no process has the terminal open
		exit = cmd.Wait()
	}()
	t.Cleanup(func() {
		<-ended
		_ = terminal.Close()
		if t.Failed() {
			t.Log(&screen)
		}
	})
	output := func() string { return strings.ReplaceAll(screen.String(), "\r\n", "\n") }
	// The tour may have to install its servers first, so only the test's own timeout bounds it.
	for ticks := time.Tick(100 * time.Millisecond); !strings.Contains(output(), "Press Ctrl-C"); {
		select {
		case <-ticks:
		case <-ended:
			t.Fatalf("the demo did not stay: %v", exit)
		}
	}
	e2e.Contains(t, output(), "published version", "row_count.max_drop", `"found":true`, "rolled back to version", "up to 5m0s behind the cursor")
	e2e.Contains(t, output(), "movie-tags, movie-vectors", "popular\n  step normal", ": blocked, in the filter stage")

	printed := regexp.MustCompile(`Console +(http\S+)\n +Temporal UI +(http\S+)\n +Serving .*\n +Config +(.*)`).FindStringSubmatch(output())
	if printed == nil {
		t.Fatal("the addresses are missing")
	}
	console, ui, config := &e2e.Counter{T: t, URL: printed[1], Header: http.Header{}}, &e2e.Counter{T: t, URL: printed[2], Header: http.Header{}}, printed[3]
	ui.Expect(http.StatusOK, http.MethodGet, "", "")
	testwait.Until(t, "the console shows traffic", func() bool {
		return strings.Contains(console.Expect(http.StatusOK, http.MethodGet, "/serving", ""), "answers a second")
	})
	e2e.Contains(t, console.Expect(http.StatusOK, http.MethodGet, "/", ""), "row_count.max_drop", ui.URL+"/namespaces/")
	for _, name := range []string{"users", "movie-tags", "movie-vectors", "popular", "editorial"} {
		page := console.Expect(http.StatusOK, http.MethodGet, "/pipelines/"+name, "")
		e2e.Contains(t, page, "Rows by run", "on a time line")
		e2e.Equal(t, name+" could not be read", strings.Contains(page, "not be read"), false)
	}
	popular := func() status.Pipeline {
		return e2e.Lines[status.Pipeline](t, p.Alone("status", "popular", "--json", "-c", config))[0]
	}
	e2e.Equal(t, "a run is scheduled", popular().NextRun.IsZero(), false)

	_, err = terminal.WriteString("\x03")
	e2e.Must(t, err)
	select {
	case <-ended:
	case <-time.After(testwait.Timeout):
		t.Fatal("Ctrl-C did not end the demo")
	}
	e2e.Must(t, exit)
	e2e.Contains(t, output(), "Stopped the console, then the worker, then serving", "feeder-serve -c ")
	e2e.Equal(t, "the schedule is paused", popular().SchedulePaused, true)
	e2e.Equal(t, "looking for processes left in its group", syscall.Kill(-cmd.Process.Pid, 0), error(syscall.ESRCH))
}
