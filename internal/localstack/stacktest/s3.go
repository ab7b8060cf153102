package stacktest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"feeder/internal/localstack"
)

// S3 is SeaweedFS with its S3 gateway.
const S3 localstack.Service = "s3"

// The credentials of the S3 server, and its one bucket.
const (
	S3AccessKey = "tester"
	S3SecretKey = "key-for-tests"
	S3Bucket    = "lake"
	// S3UsersReader is an access key with the same secret. It may only read and list what is below a folder named users.
	S3UsersReader = "users-reader"
)

func seaweedFS() localstack.Definition {
	program := localstack.CondaProgram("seaweedfs", "seaweedfs", "4.18")
	servers := []string{"master", "volume", "filer"}
	ports := localstack.Ports{localstack.MainPort: 0, "s3.grpc": 0}
	for _, server := range servers {
		ports[server], ports[server+".grpc"] = 0, 0
	}
	return localstack.Definition{
		Service: S3, Program: program, Ports: ports, Listening: "Start Seaweed S3 API Server", Probe: probeS3,
		// It takes many seconds to stop cleanly.
		StopSignal: syscall.SIGKILL,
		Command: func(_ context.Context, in localstack.Instance) (localstack.Command, error) {
			identities := filepath.Join(in.Dir, "identities.json")
			args := []string{
				in.Path(program, "bin", "weed"), "server", "-dir=" + in.Data, "-ip=" + localstack.Host, "-ip.bind=" + localstack.Host,
				"-master.telemetry=false", "-master.volumeSizeLimitMB=256", "-volume.max=100", "-volume.minFreeSpace=0",
				"-master.electionTimeout=500ms", "-master.heartbeatInterval=100ms",
				"-s3", "-s3.config=" + identities, "-s3.ip.bind=" + localstack.Host, "-s3.port.iceberg=0",
				"-s3.port=" + in.Ports.Number(localstack.MainPort), "-s3.port.grpc=" + in.Ports.Number("s3.grpc"),
			}
			for _, server := range servers {
				args = append(args, "-"+server+".port="+in.Ports.Number(server), "-"+server+".port.grpc="+in.Ports.Number(server+".grpc"))
			}
			const identity = `{"identities": [
				{"name": %[1]q, "credentials": [{"accessKey": %[1]q, "secretKey": %[2]q}], "actions": ["Admin", "Read", "Write", "List"]},
				{"name": %[3]q, "credentials": [{"accessKey": %[3]q, "secretKey": %[2]q}],
					"actions": ["Read:%[4]s/*/users/*", "List:%[4]s/*/users/*"]}]}`
			text := fmt.Appendf(nil, identity, S3AccessKey, S3SecretKey, S3UsersReader, S3Bucket)
			return localstack.Command{Args: args}, os.WriteFile(identities, text, 0o600)
		},
	}
}

func s3Client(address string, attempts int) (*minio.Client, error) {
	keys := credentials.NewStaticV4(S3AccessKey, S3SecretKey, "")
	return minio.New(address, &minio.Options{Creds: keys, Region: "us-east-1", MaxRetries: attempts})
}

// probeS3 writes, as the gateway answers before it has a volume.
func probeS3(ctx context.Context, ports localstack.Ports) error {
	client, err := s3Client(ports.Address(localstack.MainPort), 1)
	if err != nil {
		return err
	}
	found, err := client.BucketExists(ctx, S3Bucket)
	if err == nil && !found {
		err = client.MakeBucket(ctx, S3Bucket, minio.MakeBucketOptions{})
	}
	if err == nil {
		_, err = client.PutObject(ctx, S3Bucket, "probe", strings.NewReader("x"), 1, minio.PutObjectOptions{})
	}
	return err
}

// Objects is a test's own prefix in the shared bucket.
type Objects struct {
	// Address is the server's host:port, and URL the prefix as s3://BUCKET/PREFIX.
	Address, URL string

	tb     testing.TB
	client *minio.Client
	prefix string
}

// NewObjects starts the server if need be.
func NewObjects(tb testing.TB) *Objects {
	tb.Helper()
	return ObjectsAt(tb, Address(tb, S3))
}

// ObjectsAt is NewObjects on a server of the test's own.
func ObjectsAt(tb testing.TB, address string) *Objects {
	tb.Helper()
	o := &Objects{Address: address, tb: tb, prefix: Site(tb)}
	o.URL = "s3://" + S3Bucket + "/" + o.prefix
	var err error
	if o.client, err = s3Client(o.Address, 10); err != nil {
		tb.Fatal(err)
	}
	return o
}

// Put writes an object under the prefix.
func (o *Objects) Put(key, content string) {
	o.tb.Helper()
	options := minio.PutObjectOptions{DisableContentSha256: true}
	_, err := o.client.PutObject(o.tb.Context(), S3Bucket, o.prefix+"/"+key, strings.NewReader(content), int64(len(content)), options)
	if err != nil {
		o.tb.Error(err)
	}
}
