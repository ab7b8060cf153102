package localstack

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
)

const milvusVersion = "3.2.2"

// milvusMain is the milvus-lite command, made to close its database on SIGTERM. By itself
// it does so only on SIGINT, which a server started from a background job ignores.
const milvusMain = `import signal, sys
signal.signal(signal.SIGTERM, signal.default_int_handler)
from milvus_lite.cmdline import main
sys.exit(main())`

func milvus() Definition {
	program := Program{Name: "milvus-lite", Version: milvusVersion, Install: installMilvus}
	return Definition{
		Service:   Milvus,
		Program:   program,
		Ports:     Ports{MainPort: 19530},
		Listening: "server listening on",
		Probe:     ProbeMilvus,
		Command: func(_ context.Context, in Instance) (Command, error) {
			return Command{Args: []string{
				in.Path(program, "bin", "python"), "-I", "-u", "-c", milvusMain, "server",
				"--data-dir", in.Data, "--host", Host, "--port", in.Ports.Number(MainPort),
			}}, nil
		},
	}
}

func installMilvus(ctx context.Context, in *Installer) error {
	if err := in.Conda(ctx, "python=3.12", "pip"); err != nil {
		return err
	}
	return in.Pip(ctx, "milvus-lite=="+milvusVersion, "pymilvus==3.0.5")
}

// ProbeMilvus makes one gRPC call by hand, which spares every binary a Milvus client.
func ProbeMilvus(ctx context.Context, ports Ports) error {
	emptyMessage := make([]byte, 5)
	url := "http://" + ports.Address(MainPort) + "/milvus.proto.milvus.MilvusService/GetVersion"
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(emptyMessage))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/grpc")
	req.Header.Set("TE", "trailers")
	transport := &http.Transport{Protocols: new(http.Protocols), DisableKeepAlives: true}
	transport.Protocols.SetUnencryptedHTTP2(true)
	defer transport.CloseIdleConnections()
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	// Trailers arrive after the body.
	if _, err := io.Copy(io.Discard, resp.Body); err != nil {
		return err
	}
	if status := cmp.Or(resp.Trailer.Get("Grpc-Status"), resp.Header.Get("Grpc-Status")); status != "0" {
		return fmt.Errorf("GetVersion gave gRPC status %q", status)
	}
	return nil
}
