package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// A Proxy stands between Feeder and the real Redis of its target, to inject faults.
type Proxy struct {
	fault atomic.Pointer[Tamper]
	// Rows counts the rows that were passed on to be written.
	Rows atomic.Int64
}

// A Tamper sees each command before Redis does. It may block, and returns what to send in its place.
type Tamper func(command []string) (send []string, loseReply bool)

func (x *Proxy) Inject(f Tamper) { x.fault.Store(&f) }

func (x *Proxy) Heal() { x.fault.Store(nil) }

// RowsIn returns how many rows a command writes: its script, two keys, then each key and entity.
func RowsIn(command []string) int64 {
	if len(command) > 5 && strings.HasSuffix(command[4], ":duplicates") {
		return int64(len(command)-5) / 2
	}
	return 0
}

// ThroughProxy puts a proxy in front of the project's target.
func (p *Project) ThroughProxy() *Proxy {
	p.T.Helper()
	listener, err := new(net.ListenConfig).Listen(p.T.Context(), "tcp", "127.0.0.1:0")
	Must(p.T, err)
	p.T.Cleanup(func() { _ = listener.Close() })
	x, upstream := &Proxy{}, p.Target
	go func() {
		for {
			from, err := listener.Accept()
			if err != nil {
				return
			}
			if to, err := new(net.Dialer).DialContext(p.T.Context(), "tcp", upstream); err == nil {
				go x.relay(from, to)
			}
		}
	}()
	p.Target = listener.Addr().String()
	p.Configure(p.Pipeline)
	return x
}

func (x *Proxy) relay(from, to net.Conn) {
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
		x.Rows.Add(RowsIn(command))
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

// A Dam holds back writes until it is opened. Other commands pass.
type Dam struct {
	Reached atomic.Bool
	Open    func()
}

// NewDam returns a dam, and the function that waits at it.
func NewDam(t *testing.T) (d *Dam, wait func()) {
	t.Helper()
	opened := make(chan struct{})
	d = &Dam{Open: sync.OnceFunc(func() { close(opened) })}
	t.Cleanup(d.Open)
	return d, func() {
		d.Reached.Store(true)
		<-opened
	}
}

// DamAfter lets the given number of further rows through. A row that is sent again counts once, so the
// dam is at the same place in the input however often a busy machine makes a load repeat a write.
func (p *Project) DamAfter(x *Proxy, rows int64) *Dam {
	d, wait := NewDam(p.T)
	var mu sync.Mutex
	passed := map[string]bool{}
	passes := func(keysAndEntities []string) bool {
		mu.Lock()
		defer mu.Unlock()
		if int64(len(passed)) >= rows {
			return false
		}
		for row := range slices.Chunk(keysAndEntities, 2) {
			passed[row[0]] = true
		}
		return true
	}
	x.Inject(func(command []string) ([]string, bool) {
		if RowsIn(command) > 0 && !passes(command[5:]) {
			wait()
		}
		return command, false
	})
	return d
}
