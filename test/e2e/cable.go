package e2e

import (
	"io"
	"net"
	"sync"
	"testing"
)

// A Cable carries connections to a server until it is cut.
type Cable struct {
	Address string
	mu      sync.Mutex
	isCut   bool
	open    []net.Conn
}

func NewCable(t *testing.T, upstream string) *Cable {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	Must(t, err)
	c := &Cable{Address: listener.Addr().String()}
	t.Cleanup(func() {
		_ = listener.Close()
		c.SetCut(true)
	})
	go func() {
		for {
			from, err := listener.Accept()
			if err != nil {
				return
			}
			if to, err := new(net.Dialer).DialContext(t.Context(), "tcp", upstream); err == nil {
				c.join(from, to)
			}
		}
	}()
	return c
}

func (c *Cable) join(a, b net.Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.isCut {
		_, _ = a.Close(), b.Close()
		return
	}
	c.open = append(c.open, a, b)
	for _, ends := range [][2]net.Conn{{a, b}, {b, a}} {
		go func() {
			_, _ = io.Copy(ends[0], ends[1])
			_ = ends[0].Close()
		}()
	}
}

func (c *Cable) SetCut(cut bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, conn := range c.open {
		_ = conn.Close()
	}
	c.isCut, c.open = cut, nil
}
