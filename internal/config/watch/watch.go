// Package watch tells a long-lived process when to read its config again.
package watch

import (
	"bytes"
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// pollEvery is how often the config file is read. Its content is compared, since a
// Kubernetes volume changes by a link far above the file, and an editor may keep its size and time.
const pollEvery = time.Second

// Reloads says when a process should read its config again: on SIGHUP, and when the file has changed.
type Reloads struct {
	path    string
	hangups chan os.Signal
	// tried is the content at the last load, whether or not that was applied.
	tried []byte
}

// Config starts to watch the file. It must come before the first load, so that no change is missed. The caller must Stop it.
func Config(path string) *Reloads {
	r := &Reloads{path: path, hangups: make(chan os.Signal, 1)}
	signal.Notify(r.hangups, syscall.SIGHUP)
	r.tried = r.read()
	return r
}

// Stop gives SIGHUP its usual effect again.
func (r *Reloads) Stop() { signal.Stop(r.hangups) }

// read returns nothing for a file that is away, as it is for a moment while some editors save.
func (r *Reloads) read() []byte {
	content, _ := os.ReadFile(r.path) // a reload reports the error
	return content
}

// Run calls reload until ctx ends. A change counts once two reads in a row agree, so that a file is not taken while it is written.
func (r *Reloads) Run(ctx context.Context, reload func()) {
	last := r.tried
	for {
		asked := false
		select {
		case <-ctx.Done():
			return
		case <-r.hangups:
			asked = true
		case <-time.After(pollEvery):
		}
		content := r.read()
		changed := len(content) > 0 && !bytes.Equal(content, r.tried)
		if asked || changed && bytes.Equal(content, last) {
			r.tried = content
			reload()
		}
		last = content
	}
}
