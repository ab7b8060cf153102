package test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// A proxy stands between Feeder and the real Redis of its target, to inject faults.
type proxy struct {
	fault atomic.Pointer[tamper]
	// rows counts the rows that were passed on to be written.
	rows atomic.Int64
}

// A tamper sees each command before Redis does. It may block, and returns what to send in its place.
type tamper func(command []string) (send []string, loseReply bool)

func (x *proxy) inject(f tamper) { x.fault.Store(&f) }

func (x *proxy) heal() { x.fault.Store(nil) }

// rowsIn returns how many rows a command writes: its script, two keys, then each key and entity.
func rowsIn(command []string) int64 {
	if len(command) > 5 && strings.HasSuffix(command[4], ":duplicates") {
		return int64(len(command)-5) / 2
	}
	return 0
}

func changesCatalog(command []string) bool {
	return len(command) > 3 && strings.HasPrefix(command[0], "eval") && strings.HasSuffix(command[3], ":catalog")
}

// throughProxy puts a proxy in front of the project's target.
func (p *project) throughProxy() *proxy {
	p.t.Helper()
	listener, err := new(net.ListenConfig).Listen(p.t.Context(), "tcp", "127.0.0.1:0")
	must(p.t, err)
	p.t.Cleanup(func() { _ = listener.Close() })
	x, upstream := &proxy{}, p.target
	go func() {
		for {
			from, err := listener.Accept()
			if err != nil {
				return
			}
			if to, err := new(net.Dialer).DialContext(p.t.Context(), "tcp", upstream); err == nil {
				go x.relay(from, to)
			}
		}
	}()
	p.target = listener.Addr().String()
	p.configure(p.pipeline)
	return x
}

func (x *proxy) relay(from, to net.Conn) {
	defer from.Close()
	defer to.Close()
	go io.Copy(from, to) //nolint:errcheck // it ends when either side closes
	in := bufio.NewReader(from)
	for {
		command, err := readCommand(in)
		if err != nil {
			return
		}
		loseReply := false
		if f := x.fault.Load(); f != nil {
			command, loseReply = (*f)(command)
		}
		if loseReply {
			_ = from.Close()
		}
		x.rows.Add(rowsIn(command))
		wire := fmt.Appendf(nil, "*%d\r\n", len(command))
		for _, arg := range command {
			wire = fmt.Appendf(wire, "$%d\r\n%s\r\n", len(arg), arg)
		}
		if _, err := to.Write(wire); err != nil {
			return
		}
	}
}

func readCommand(in *bufio.Reader) ([]string, error) {
	var count int
	if _, err := fmt.Fscanf(in, "*%d\r\n", &count); err != nil {
		return nil, err
	}
	command := make([]string, count)
	for i := range command {
		var size int
		if _, err := fmt.Fscanf(in, "$%d\r\n", &size); err != nil {
			return nil, err
		}
		arg := make([]byte, size+2)
		if _, err := io.ReadFull(in, arg); err != nil {
			return nil, err
		}
		command[i] = string(arg[:size])
	}
	return command, nil
}

// A dam holds back writes until it is opened. Other commands pass.
type dam struct {
	reached atomic.Bool
	open    func()
}

// newDam returns a dam, and the function that waits at it.
func newDam(t *testing.T) (d *dam, wait func()) {
	t.Helper()
	opened := make(chan struct{})
	d = &dam{open: sync.OnceFunc(func() { close(opened) })}
	t.Cleanup(d.open)
	return d, func() {
		d.reached.Store(true)
		<-opened
	}
}

// damAfter lets the given number of further rows through.
func (p *project) damAfter(x *proxy, rows int64) *dam {
	d, wait := newDam(p.t)
	limit := x.rows.Load() + rows
	x.inject(func(command []string) ([]string, bool) {
		if rowsIn(command) > 0 && x.rows.Load() >= limit {
			wait()
		}
		return command, false
	})
	return d
}
