package test

import (
	"context"
	"io"
	"path/filepath"
	"regexp"
	"sync"

	"feeder/internal/localstack/testwait"
)

// listening runs a server's command in this process, until stop or the end of the test.
func (p *project) listening(main func(context.Context, []string, io.Writer) int, config string, flags ...string) (url string, stop func()) {
	p.t.Helper()
	var output buffer
	ctx, cancel := context.WithCancel(p.t.Context())
	done := make(chan int, 1)
	go func() {
		done <- main(ctx, append([]string{"-c", filepath.Join(p.dir, config), "--listen", "127.0.0.1:0"}, flags...), &output)
	}()
	stop = sync.OnceFunc(func() {
		cancel()
		if code := <-done; code != 0 {
			p.t.Errorf("a server ended with the exit code %d", code)
		}
		if p.t.Failed() {
			p.t.Log(&output)
		}
	})
	p.t.Cleanup(stop)
	address := regexp.MustCompile(`url=(http://127\.0\.0\.1:\d+)`)
	testwait.Until(p.t, "the server listens", func() bool { return address.MatchString(output.String()) || len(done) > 0 })
	found := address.FindStringSubmatch(output.String())
	if found == nil {
		p.t.Fatal("the server did not start")
	}
	return found[1], stop
}
