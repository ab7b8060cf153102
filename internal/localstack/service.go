package localstack

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// Service names a server of the stack.
type Service string

// The built-in services.
const (
	Temporal      Service = "temporal"
	Redis         Service = "redis"
	Elasticsearch Service = "elasticsearch"
	Kafka         Service = "kafka"
	Milvus        Service = "milvus"
)

func builtIn() []Definition {
	return []Definition{temporal(), redis(), elasticsearch(), kafka(), milvus()}
}

// Services lists the built-in services.
func Services() []Service {
	var services []Service
	for _, def := range builtIn() {
		services = append(services, def.Service)
	}
	return services
}

// ParseService returns the built-in service of that name, in any letter case.
func ParseService(name string) (Service, error) {
	if service := Service(strings.ToLower(name)); slices.Contains(Services(), service) {
		return service, nil
	}
	return "", unknownService(name)
}

func unknownService(name string) error {
	var names []string
	for _, service := range Services() {
		names = append(names, string(service))
	}
	return fmt.Errorf("unknown service %q (choose from: %s)", name, strings.Join(names, ", "))
}

// Definition is all that a Stack needs to know to run one kind of server.
type Definition struct {
	Service Service
	Program Program
	// Ports gives the conventional number of each port that the server needs, or 0 where
	// there is none. It must include MainPort.
	Ports Ports
	// Command is called before every start, by one process at a time. It writes what
	// configuration the server needs and returns how to run it in the foreground.
	Command func(context.Context, Instance) (Command, error)
	// Listening is text that the server prints only once it holds its ports. Until it
	// appears, whatever answers there may be somebody else's server, and is not probed.
	Listening string
	// Probe returns nil if the server can take real requests. Every Up calls it, so it must be cheap.
	Probe func(context.Context, Ports) error
	// StopSignal asks the server to stop cleanly. Zero means SIGTERM.
	StopSignal syscall.Signal
}

// Instance is what a Definition is told about the server that is about to start.
type Instance struct {
	// Dir is the service's own folder, and the server's working directory.
	Dir string
	// Data is a folder in Dir for what must survive a restart.
	Data string
	// Fresh means that Data is empty. It stays true until a start has succeeded.
	Fresh bool
	Ports Ports

	programs shelf
}

// Path returns the path of a file in an installed program.
func (in Instance) Path(p Program, elem ...string) string {
	return filepath.Join(in.programs.path(p), filepath.Join(elem...))
}

// Command is a program with its arguments, and its environment as NAME=value.
// Of the caller's environment it gets only the basics, such as PATH and HOME.
type Command struct {
	Args []string
	Env  []string
}
