package e2e

import (
	"context"
	"io"
	"path/filepath"
	"regexp"
	"sync"

	"feeder/internal/localstack/testwait"
	"feeder/serving"
)

// Serve starts feeder-serve and returns its URL.
func (p *Project) Serve() string {
	p.T.Helper()
	url, _ := p.Listening(serving.Main, "feeder.yaml")
	return url
}

// Listening runs a server's command in this process, until stop or the end of the test.
func (p *Project) Listening(main func(context.Context, []string, io.Writer) int, config string, flags ...string) (url string, stop func()) {
	p.T.Helper()
	var output Buffer
	ctx, cancel := context.WithCancel(p.T.Context())
	done := make(chan int, 1)
	go func() {
		done <- main(ctx, append([]string{"-c", filepath.Join(p.Dir, config), "--listen", "127.0.0.1:0"}, flags...), &output)
	}()
	stop = sync.OnceFunc(func() {
		cancel()
		if code := <-done; code != 0 {
			p.T.Errorf("a server ended with the exit code %d", code)
		}
		if p.T.Failed() {
			p.T.Log(&output)
		}
	})
	p.T.Cleanup(stop)
	address := regexp.MustCompile(`url=(http://127\.0\.0\.1:\d+)`)
	testwait.Until(p.T, "the server listens", func() bool { return address.MatchString(output.String()) || len(done) > 0 })
	found := address.FindStringSubmatch(output.String())
	if found == nil {
		p.T.Fatal("the server did not start")
	}
	return found[1], stop
}

const PublishToken = "0123456789abcdef-right"
