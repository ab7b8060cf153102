package localstack_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
)

func TestMain(m *testing.M) { os.Exit(stacktest.Main(m)) }

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got error %v, want one that contains %q", err, part)
		}
	}
}

func up(t *testing.T, s *localstack.Stack, service localstack.Service) localstack.Status {
	t.Helper()
	return stacktest.Up(t, s, service)[0]
}

func down(t *testing.T, s *localstack.Stack) []localstack.Status {
	t.Helper()
	stopped, err := s.Down(t.Context())
	check(t, err)
	return stopped
}

func status(t *testing.T, s *localstack.Stack, service localstack.Service) localstack.Status {
	t.Helper()
	statuses, err := s.Status(t.Context(), service)
	check(t, err)
	return statuses[0]
}

// sessionProcesses lists the /proc folders of a server and its descendants, zombies aside.
func sessionProcesses(leader int) []string {
	var dirs []string
	stats, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, stat := range stats {
		text, _ := os.ReadFile(stat)
		// After the command's name come the state, parent, group and session.
		fields := strings.Fields(string(text[strings.LastIndex(string(text), ")")+1:]))
		if len(fields) > 3 && fields[0] != "Z" && fields[3] == strconv.Itoa(leader) {
			dirs = append(dirs, filepath.Dir(stat))
		}
	}
	return dirs
}

// tcpSocket has the kernel's hexadecimal addresses.
type tcpSocket struct {
	local, remote string
	listening     bool
}

func sessionSockets(leader int) []tcpSocket {
	owned := map[string]bool{}
	for _, dir := range sessionProcesses(leader) {
		fds, _ := filepath.Glob(dir + "/fd/*")
		for _, fd := range fds {
			target, _ := os.Readlink(fd)
			owned[target] = true
		}
	}
	var sockets []tcpSocket
	for _, table := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		text, _ := os.ReadFile(table)
		for line := range strings.Lines(string(text)) {
			if f := strings.Fields(line); len(f) > 9 && owned["socket:["+f[9]+"]"] {
				sockets = append(sockets, tcpSocket{local: f[1], remote: f[2], listening: f[3] == "0A"})
			}
		}
	}
	return sockets
}

// isLoopback accepts 127.0.0.1, also when mapped into IPv6.
func isLoopback(address string) bool {
	return strings.HasPrefix(strings.TrimPrefix(address, "0000000000000000FFFF0000"), "0100007F:")
}
