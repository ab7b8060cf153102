package localstack

import (
	"errors"
	"maps"
	"math/rand/v2"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
)

// Host is the only address that the stack's servers listen on.
const Host = "127.0.0.1"

// Port names with a meaning: they give a Status its Address and its UI.
const (
	MainPort = "main"
	UIPort   = "ui"
)

// FreePortsFile, if it exists in a home, keeps that stack off the conventional ports.
// It is a file so that it also binds other processes that use the home.
const FreePortsFile = "free-ports"

// Free ports come from below the kernel's ephemeral range, where an outgoing
// connection cannot take one while its server is starting or stopped.
const (
	firstFreePort = 20000
	lastFreePort  = 32000
)

// Ports maps a server's names for its ports to their numbers.
type Ports map[string]int

// Address returns the host:port of the named port.
func (p Ports) Address(name string) string { return net.JoinHostPort(Host, p.Number(name)) }

// Number returns the named port in decimal.
func (p Ports) Number(name string) string { return strconv.Itoa(p[name]) }

func (p Ports) anyTaken() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(p)), func(port int) bool { return !portFree(port) })
}

// choosePorts prefers, for each port, the one used last, then the conventional one, then any.
func choosePorts(home string, conventional, last Ports) (Ports, error) {
	avoidConventional := exists(filepath.Join(home, FreePortsFile))
	chosen := Ports{}
	for name, usual := range conventional {
		candidates := []int{last[name]}
		if !avoidConventional {
			candidates = append(candidates, usual)
		}
		for range 100 {
			candidates = append(candidates, firstFreePort+rand.IntN(lastFreePort-firstFreePort))
		}
		used := slices.Collect(maps.Values(chosen))
		i := slices.IndexFunc(candidates, func(port int) bool {
			return port > 0 && !slices.Contains(used, port) && portFree(port)
		})
		if i < 0 {
			return nil, errors.New("found no free port on " + Host)
		}
		chosen[name] = candidates[i]
	}
	return chosen, nil
}

// portFree tries the wildcard address too, because macOS would let a loopback
// listener shadow a server that listens there.
func portFree(port int) bool {
	return canBind([4]byte{127, 0, 0, 1}, port) && canBind([4]byte{}, port)
}

// canBind never listens, so it neither accepts a connection nor blocks a server that is starting.
func canBind(ip [4]byte, port int) bool {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		return false
	}
	defer func() { _ = syscall.Close(fd) }()
	// Servers set this too: connections left in TIME_WAIT do not make a port taken.
	if syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1) != nil {
		return false
	}
	return syscall.Bind(fd, &syscall.SockaddrInet4{Addr: ip, Port: port}) == nil
}
