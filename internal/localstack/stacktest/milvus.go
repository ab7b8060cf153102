package stacktest

import (
	"context"
	"syscall"

	"feeder/internal/localstack"
)

// MilvusFull is the full Milvus server, which has faults that Lite hides. It runs on Linux only.
const MilvusFull localstack.Service = "milvus-full"

// The server listens on every interface whatever it is told, so it gets a network of its
// own, which one loopback port reaches through a Unix socket. It is the first process of
// its PID namespace, so the relays end with it. Its own /run lets several run at once.
const confineMilvus = `mount -t tmpfs tmpfs /run || exit
"$1" -d -d -b 262144 "TCP-LISTEN:$2,bind=127.0.0.1,fork,reuseaddr,nodelay" UNIX-CONNECT:socket &
shift 2
exec unshare --net "$@"`

// launchMilvus stands in for the milvus-server command, which unpacks the server anew for
// each data folder and outlives it when it crashes. The socket opens once all parts are healthy.
//
// The server gives the threads that index and search the lowest priority, where other tests
// would starve them, so setpriority is made to do nothing.
const launchMilvus = `import ctypes, fcntl, milvus, os, socket, struct, sys, time, urllib.request
socat, binaries, data = sys.argv[1:]
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
fcntl.ioctl(socket.socket(), SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
config = milvus.MilvusServerConfig(data_dir=data)
config.resolve()
if os.fork() == 0:
    while True:
        try:
            urllib.request.urlopen("http://127.0.0.1:9091/healthz").close()
            break
        except OSError:
            time.sleep(0.1)
    os.execv(socat, [socat, "-b", "262144", "UNIX-LISTEN:socket,fork,unlink-early", "TCP:127.0.0.1:%d,nodelay" % config.get("proxy_port")])
LOAD, IF_EQUAL, RETURN, DO_NOTHING, ALLOW = 0x20, 0x15, 0x06, 0x50000, 0x7FFF0000
SETPRIORITY = {"x86_64": 141, "aarch64": 140}[os.uname().machine]
rules = ctypes.create_string_buffer(struct.pack("HBBI" * 4,
    LOAD, 0, 0, 0, IF_EQUAL, 0, 1, SETPRIORITY, RETURN, 0, 0, DO_NOTHING, RETURN, 0, 0, ALLOW))
PR_SET_SECCOMP, FILTER = 22, 2
ctypes.CDLL(None).prctl(PR_SET_SECCOMP, ctypes.c_ulong(FILTER), struct.pack("HP", 4, ctypes.addressof(rules)))
os.chdir(data)
os.execve(binaries + "/milvus", ["milvus", "run", "standalone"], dict(os.environ, LD_LIBRARY_PATH=binaries))`

// milvusSettings override the server's configuration file. They shorten its waits, and change nothing that it does.
func milvusSettings() []string {
	settings := []string{
		"DEPLOY_MODE=STANDALONE",
		"LOG_LEVEL=error",
		"ROOTCOORD_DMLCHANNELNUM=4",
		"PROXY_TIMETICKINTERVAL=100",
		"DATACOORD_SEGMENT_ASSIGNMENTEXPIRATION=500",
		"QUERYCOORD_CHECKINTERVAL=200",
		"QUERYCOORD_CHECKSEGMENTINTERVAL=200",
		"QUERYCOORD_CHECKCHANNELINTERVAL=200",
		"QUERYCOORD_DISTPULLINTERVAL=200",
		"QUERYCOORD_UPDATENEXTTARGETINTERVAL=1",
	}
	for _, part := range []string{"ROOTCOORD", "PROXY", "QUERYCOORD", "QUERYNODE", "INDEXNODE", "DATACOORD", "DATANODE"} {
		settings = append(settings, part+"_IP="+localstack.Host)
	}
	return settings
}

// FullMilvus defines MilvusFull, for a Stack's Extra.
func FullMilvus() localstack.Definition {
	program := localstack.Program{Name: "milvus-full", Version: "2.3.5", Install: installFullMilvus}
	return localstack.Definition{
		Service:   MilvusFull,
		Program:   program,
		Ports:     localstack.Ports{localstack.MainPort: 0},
		Listening: "listening on",
		Probe:     localstack.ProbeMilvus,
		// Asked politely, it waits for another node to take over.
		StopSignal: syscall.SIGKILL,
		Command: func(_ context.Context, in localstack.Instance) (localstack.Command, error) {
			socat := in.Path(program, "bin", "socat")
			return localstack.Command{Env: milvusSettings(), Args: confined(
				"sh", "-c", confineMilvus, "sh", socat, in.Ports.Number(localstack.MainPort),
				in.Path(program, "bin", "python"), "-I", "-c", launchMilvus, socat, in.Path(program, "server", "bin"), in.Data,
			)}, nil
		},
	}
}

func confined(command ...string) []string {
	return append([]string{"unshare", "--map-root-user", "--pid", "--fork", "--mount-proc", "--kill-child"}, command...)
}

func installFullMilvus(ctx context.Context, in *localstack.Installer) error {
	// Where the server cannot be confined, it counts as not installable.
	if err := in.Run(ctx, localstack.Command{Args: confined("unshare", "--net", "true")}); err != nil {
		return err
	}
	if err := in.Conda(ctx, "python=3.12", "pip", "socat=1.8.1.3"); err != nil {
		return err
	}
	if err := in.Pip(ctx, "milvus==2.3.5"); err != nil {
		return err
	}
	const unpack = "import milvus, sys; milvus._initialize_data_files(sys.prefix + '/server')"
	return in.Run(ctx, localstack.Command{Args: []string{in.Dir + "/bin/python", "-I", "-c", unpack}})
}
