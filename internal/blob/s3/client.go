package s3

import (
	"cmp"
	"net/http"
	"net/url"
	"os"
	"sync"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"feeder/internal/config"
	"feeder/internal/fault"
)

// attempts covers a blip. The step's own budget covers an outage.
const attempts = 3

// stores keeps one Store for each set of settings, as each step opens its source anew and a role's keys are slow to get.
var stores sync.Map

// Endpoint returns the address that the settings name, or else the AWS variables do.
func Endpoint(settings config.S3) string {
	return cmp.Or(settings.Endpoint, os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), "https://s3.amazonaws.com")
}

// Open returns the store that the settings name. What they leave out comes from the AWS variables. It makes no call.
func Open(settings config.S3) (*Store, error) {
	settings.Region = cmp.Or(settings.Region, os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"))
	settings.Endpoint = Endpoint(settings)
	if known, ok := stores.Load(settings); ok {
		return known.(*Store), nil
	}
	endpoint, err := url.Parse(settings.Endpoint)
	if err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" || endpoint.Path != "" && endpoint.Path != "/" {
		return nil, fault.Config.Errorf("the S3 endpoint is not a URL such as https://host:9000, with no path")
	}
	transport, err := newTransport(settings.TLS)
	if err != nil {
		return nil, err
	}
	client, err := minio.NewCore(endpoint.Host, &minio.Options{
		Creds: credentials.New(provider(settings)), Secure: endpoint.Scheme == "https", Region: settings.Region,
		Transport: transport, MaxRetries: attempts,
	})
	if err != nil {
		return nil, fault.Config.Errorf("the S3 endpoint: %w", err)
	}
	store, _ := stores.LoadOrStore(settings, &Store{client: client})
	return store.(*Store), nil
}

func newTransport(settings config.TLS) (*http.Transport, error) {
	transport, err := minio.DefaultTransport(true)
	if err == nil {
		transport.TLSClientConfig, err = settings.Config()
	}
	return transport, err
}

// provider asks the host's metadata service only if the config or the profile says so.
func provider(settings config.S3) credentials.Provider {
	set := func(name string) bool { return os.Getenv(name) != "" }
	switch {
	case settings.AccessKey != "":
		return &credentials.Static{Value: credentials.Value{
			AccessKeyID: settings.AccessKey, SecretAccessKey: settings.SecretKey.Reveal(),
			SessionToken: settings.SessionToken.Reveal(), SignerType: credentials.SignatureV4,
		}}
	case settings.Credentials == config.Anonymous:
		return &credentials.Static{}
	case settings.Credentials == config.InstanceRole:
		return &credentials.IAM{}
	case settings.Profile != "":
		return &profile{name: settings.Profile, region: settings.Region}
	case set("AWS_ACCESS_KEY_ID"):
		return &credentials.EnvAWS{}
	case set("AWS_WEB_IDENTITY_TOKEN_FILE"):
		return &credentials.IAM{}
	case set("AWS_PROFILE"):
		// A profile's role may be one that the container's own role assumes.
		return &profile{region: settings.Region}
	case set("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"), set("AWS_CONTAINER_CREDENTIALS_FULL_URI"):
		return &credentials.IAM{}
	}
	return &profile{region: settings.Region}
}
