package stacktest

import (
	"fmt"
	"net"
	"os"
	"sync/atomic"
	"testing"

	"feeder/internal/localstack"
)

var portsTaken atomic.Int32

// FreeAddress returns an address for a listener that may stop and start again. Its port is below
// those that the local stack chooses and the kernel gives to clients, so that none takes it meanwhile.
// The test holds the UDP port of the same number, which keeps other test processes from choosing it.
func FreeAddress(tb testing.TB) string {
	tb.Helper()
	for range 1000 {
		address := fmt.Sprint(localstack.Host, ":", 11000+os.Getpid()%150*50+int(portsTaken.Add(1)))
		reserved, err := new(net.ListenConfig).ListenPacket(tb.Context(), "udp", address)
		if err != nil {
			continue
		}
		tb.Cleanup(func() { _ = reserved.Close() })
		l, err := new(net.ListenConfig).Listen(tb.Context(), "tcp", address)
		if err == nil && l.Close() == nil {
			return address
		}
	}
	tb.Fatal("no port is free")
	return ""
}
