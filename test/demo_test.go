package test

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
)

// The demo off a terminal is TestMovieLensRecommendationsBeatThePopularityList.
func TestDemo(t *testing.T) {
	p := newProject(t, fromFile)
	cmd := p.asProgram("feeder", nil, []string{"demo"})
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(os.Interrupt) }, testwait.Patience // so that no schedule is left firing
	terminal, err := pty.Start(cmd)
	must(t, err)
	var (
		screen buffer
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
	contains(t, output(), "published version", "row_count.max_drop", `"found":true`, "rolled back to version", "up to 5m0s behind the cursor")
	contains(t, output(), "movie-tags, movie-vectors", "popular\n  step normal", ": blocked, in the filter stage")

	printed := regexp.MustCompile(`Console +(http\S+)\n +Temporal UI +(http\S+)\n +Serving .*\n +Config +(.*)`).FindStringSubmatch(output())
	if printed == nil {
		t.Fatal("the addresses are missing")
	}
	console, ui, config := &counter{t: t, url: printed[1], header: http.Header{}}, &counter{t: t, url: printed[2], header: http.Header{}}, printed[3]
	ui.expect(http.StatusOK, http.MethodGet, "", "")
	testwait.Until(t, "the console shows traffic", func() bool {
		return strings.Contains(console.expect(http.StatusOK, http.MethodGet, "/serving", ""), "answers a second")
	})
	contains(t, console.expect(http.StatusOK, http.MethodGet, "/", ""), "row_count.max_drop", ui.url+"/namespaces/")
	for _, name := range []string{"users", "movie-tags", "movie-vectors", "popular", "editorial"} {
		page := console.expect(http.StatusOK, http.MethodGet, "/pipelines/"+name, "")
		contains(t, page, "Rows by run", "on a time line")
		equal(t, name+" could not be read", strings.Contains(page, "not be read"), false)
	}
	popular := func() status.Pipeline {
		return lines[status.Pipeline](t, p.alone("status", "popular", "--json", "-c", config))[0]
	}
	equal(t, "a run is scheduled", popular().NextRun.IsZero(), false)

	_, err = terminal.WriteString("\x03")
	must(t, err)
	select {
	case <-ended:
	case <-time.After(testwait.Patience):
		t.Fatal("Ctrl-C did not end the demo")
	}
	must(t, exit)
	contains(t, output(), "Stopped the console, then the worker, then serving", "feeder-serve -c ")
	equal(t, "the schedule is paused", popular().SchedulePaused, true)
	equal(t, "looking for processes left in its group", syscall.Kill(-cmd.Process.Pid, 0), error(syscall.ESRCH))
}
