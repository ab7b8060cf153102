package config

import (
	"cmp"
	"regexp"
	"strings"

	"feeder/internal/spec"
)

// S3 says how to reach an object store. What is left out comes from the AWS environment variables.
type S3 struct {
	Endpoint, Region        string
	AccessKey               string
	SecretKey, SessionToken Secret
	Credentials             S3Credentials
	Profile                 string
	TLS                     TLS
}

// S3Credentials names a way to be known to the store without keys.
type S3Credentials string

// The ways.
const (
	Anonymous    S3Credentials = "anonymous"
	InstanceRole S3Credentials = "instance"
)

// S3 returns the object store of an s3:// source. It needs no connection, and no config.
func (c *Config) S3(source spec.Source) (S3, error) {
	if c == nil || source.Connection == "" && c.connections[string(s3Service)].service == "" {
		return S3{}, nil
	}
	return settingsOf[S3](c, cmp.Or(source.Connection, string(s3Service)), s3Service)
}

func (v value) s3() any {
	var s S3
	endpoint := func(v value) {
		u, ok := v.baseURL("https://host:9000")
		if ok && (u.User != nil || u.Path != "") {
			v.fail("an endpoint has no user, password or path: the bucket goes in the source's `file`")
		} else if ok {
			s.Endpoint = u.String()
		}
	}
	if v.n.shape == scalar {
		endpoint(v)
		return s
	}
	var secure *TLS
	f := v.mapping(&s, readers{"endpoint": endpoint, "tls": into(&secure)}, nil)
	switch keyed := f.mentions("access_key"); {
	case keyed != f.mentions("secret_key") || !keyed && f.has("session_token"):
		v.fail("access_key and secret_key go together")
	case keyed && f.has("credentials"):
		f["credentials"].fail("the keys are the credentials: keep one of the two")
	case f.has("profile") && (keyed || f.has("credentials")):
		f["profile"].fail("a profile takes the place of access_key and credentials: keep one of them")
	}
	v.checkScheme(s.Endpoint, secure)
	s.TLS = *cmp.Or(secure, &TLS{})
	return s
}

var bucketName = regexp.MustCompile(`^[A-Za-z0-9][\w.-]{1,61}[A-Za-z0-9]$`)

// objectPath reads what follows s3://. A key is taken as it is, with no escapes.
func (v value) objectPath(path string) string {
	path = strings.TrimRight(path, "/")
	switch bucket, _, _ := strings.Cut(path, "/"); {
	case !bucketName.MatchString(bucket):
		v.fail("expected s3://BUCKET/KEY; the endpoint and the credentials go under connections, as `s3:`")
	case strings.Contains(path, "//") || strings.Contains(path+"/", "/./") || strings.Contains(path+"/", "/../"):
		v.fail("a key with //, /./ or /../ in it cannot be read")
	}
	return spec.S3Scheme + path
}

func (c *Config) checkObjectStores(r *reader) {
	for _, p := range c.pipelines {
		for _, source := range []spec.Source{p.spec.Source, p.spec.Realtime.Source} {
			why := c.mismatch(source.Connection, s3Service)
			if source.InS3() && source.Connection != "" && why != "" && p.targetAt != (Problem{}) {
				r.problems = append(r.problems, p.targetAt.saying("source.connection: "+why))
			}
		}
	}
}
