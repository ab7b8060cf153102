package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/ec2rolecreds"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"feeder/internal/fault"
)

const (
	profileTimeout = 20 * time.Second
	// rereadAfter is how soon keys that name no end are read again, since a tool may replace them in their file.
	rereadAfter = 10 * time.Second
)

// profile gets keys as an AWS profile says, which may be by assuming roles.
type profile struct {
	credentials.Expiry
	// name is empty for AWS_PROFILE, or else the default profile.
	name string
	// region is where roles are assumed if the profile names none.
	region string
}

// Retrieve implements credentials.Provider.
func (p *profile) Retrieve() (credentials.Value, error) { return p.RetrieveWithCredContext(nil) }

// RetrieveWithCredContext implements credentials.Provider.
func (p *profile) RetrieveWithCredContext(*credentials.CredContext) (credentials.Value, error) {
	ctx, cancel := context.WithTimeout(context.Background(), profileTimeout)
	defer cancel()
	cfg, err := p.load(ctx, imds.ClientDisabled)
	switch {
	case err != nil:
	case namesInstanceRole(cfg):
		cfg, err = p.load(ctx, imds.ClientDefaultEnableState)
	case aws.IsCredentialsProvider(cfg.Credentials, (*ec2rolecreds.Provider)(nil)):
		// This is where the SDK ends up when it has found nothing.
		return credentials.Value{}, p.noCredentials()
	}
	if err != nil {
		return credentials.Value{}, p.explain(err)
	}
	keys, err := cfg.Credentials.Retrieve(ctx)
	if err != nil {
		return credentials.Value{}, p.explain(err)
	}
	if !keys.CanExpire {
		keys.Expires = time.Now().Add(rereadAfter)
	}
	p.SetExpiration(keys.Expires, credentials.DefaultExpiryWindow)
	return credentials.Value{
		AccessKeyID: keys.AccessKeyID, SecretAccessKey: keys.SecretAccessKey, SessionToken: keys.SessionToken,
		Expiration: keys.Expires, SignerType: credentials.SignatureV4,
	}, nil
}

func (p *profile) load(ctx context.Context, metadata imds.ClientEnableState) (aws.Config, error) {
	return awsconfig.LoadDefaultConfig(ctx,
		awsconfig.WithSharedConfigProfile(p.name),
		awsconfig.WithDefaultRegion(cmp.Or(p.region, "us-east-1")),
		awsconfig.WithEC2IMDSClientEnableState(metadata),
		// The mode "auto" would ask the metadata service.
		awsconfig.WithDefaultsMode(aws.DefaultsModeStandard),
	)
}

// namesInstanceRole reports whether the profile's chain of roles says that it begins with the host's own.
func namesInstanceRole(cfg aws.Config) bool {
	for _, source := range cfg.ConfigSources {
		shared, _ := source.(awsconfig.SharedConfig)
		for link := &shared; link != nil; link = link.Source {
			if link.CredentialSource == "Ec2InstanceMetadata" {
				return true
			}
		}
	}
	return false
}

func (p *profile) shownName() string { return cmp.Or(p.name, os.Getenv("AWS_PROFILE"), "default") }

func (p *profile) noCredentials() error {
	return fault.Config.Errorf("no credentials for S3: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, "+
		"or give the AWS profile %q keys or a role, "+
		"or write under connections `s3: {access_key: …, secret_key: …}` or `s3: {credentials: instance}`", p.shownName())
}

func (p *profile) explain(err error) error {
	name := p.shownName()
	if _, ok := errors.AsType[*processcreds.ProviderError](err); ok {
		// The SDK's message may quote the keys that the program printed.
		return fault.Config.Errorf("the AWS profile %q: its credential_process failed, or printed no keys (run it by hand to see why)", name)
	}
	if passes(err) {
		return fmt.Errorf("the AWS profile %q: %w", name, err)
	}
	return fault.Config.Errorf("the AWS profile %q: %w (check it with: aws sts get-caller-identity --profile %s)", name, err, name)
}

// passes reports whether the failure is one of the network, or of a service that is down or busy.
func passes(err error) bool {
	var answer interface{ HTTPStatusCode() int }
	if errors.As(err, &answer) && answer.HTTPStatusCode() >= http.StatusInternalServerError {
		return true
	}
	return errors.Is(err, context.DeadlineExceeded) || retry.IsErrorRetryables(retry.DefaultRetryables).IsErrorRetryable(err).Bool()
}
