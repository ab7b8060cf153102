package s3

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"feeder/internal/config"
	"feeder/internal/fault"
)

const profiles = `[default]
defaults_mode = auto
[profile base]
aws_access_key_id = base
aws_secret_access_key = s
[profile reader]
role_arn = arn:aws:iam::123456789012:role/reader
source_profile = base
[profile partner]
role_arn = arn:aws:iam::123456789012:role/partner
source_profile = reader
external_id = agreed
[profile pod]
role_arn = arn:aws:iam::123456789012:role/pod
web_identity_token_file = DIR/token
[profile host]
role_arn = arn:aws:iam::123456789012:role/host
credential_source = Ec2InstanceMetadata
[profile task]
role_arn = arn:aws:iam::123456789012:role/task
credential_source = EcsContainer
[profile sourceless]
role_arn = arn:aws:iam::123456789012:role/reader
[profile denied]
role_arn = arn:aws:iam::123456789012:role/denied
source_profile = base
[profile outage]
role_arn = arn:aws:iam::123456789012:role/outage
source_profile = base
[profile garbled]
credential_process = echo hunter2
`

var signer = regexp.MustCompile(`Credential=([^/]+)/`)

// standInSTS gives keys whose id tells how they were got.
func standInSTS(w http.ResponseWriter, r *http.Request) {
	role, by := path.Base(r.FormValue("RoleArn")), r.FormValue("WebIdentityToken")
	if signed := signer.FindStringSubmatch(r.Header.Get("Authorization")); signed != nil {
		by = signed[1]
	}
	switch role {
	case "denied":
		http.Error(w, `<ErrorResponse><Error><Code>AccessDenied</Code><Message>no</Message></Error></ErrorResponse>`, http.StatusForbidden)
	case "outage":
		http.Error(w, "", http.StatusServiceUnavailable)
	default:
		fmt.Fprintf(w, `<%[1]sResponse><%[1]sResult><Credentials><AccessKeyId>%s</AccessKeyId><SecretAccessKey>s</SecretAccessKey>`+
			`<SessionToken>t</SessionToken><Expiration>%s</Expiration></Credentials></%[1]sResult></%[1]sResponse>`,
			r.FormValue("Action"), by+"."+role+r.FormValue("ExternalId"), inAnHour())
	}
}

func inAnHour() string { return time.Now().Add(time.Hour).UTC().Format(time.RFC3339) }

// useStandIns clears the AWS variables, and points every service at loopback. It returns the count of requests for metadata.
func useStandIns(t *testing.T) *atomic.Int32 {
	t.Helper()
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	var asked atomic.Int32
	metadata := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked.Add(1)
		w.Header().Set("X-Aws-Ec2-Metadata-Token-Ttl-Seconds", "60")
		if name := path.Base(r.URL.Path); name == "instance" || name == "container" {
			fmt.Fprintf(w, `{"Code":"Success","AccessKeyId":%q,"SecretAccessKey":"s","Token":"t","Expiration":%q}`, name, inAnHour())
		} else {
			fmt.Fprint(w, "instance")
		}
	}))
	sts, dir := httptest.NewServer(http.HandlerFunc(standInSTS)), t.TempDir()
	t.Cleanup(metadata.Close)
	t.Cleanup(sts.Close)
	for name, text := range map[string]string{"config": strings.ReplaceAll(profiles, "DIR", dir), "token": "jwt"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("AWS_CONFIG_FILE", filepath.Join(dir, "config"))
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", filepath.Join(dir, "credentials"))
	t.Setenv("AWS_ENDPOINT_URL_STS", sts.URL)
	t.Setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", metadata.URL)
	t.Setenv("AWS_MAX_ATTEMPTS", "1")
	return &asked
}

func TestProfilesAssumeTheirRoles(t *testing.T) {
	asked := useStandIns(t)
	expect := func(settings config.S3, want string) {
		t.Helper()
		p := provider(settings)
		if got, err := p.RetrieveWithCredContext(nil); got.AccessKeyID != want || got.SessionToken != "t" || p.IsExpired() || err != nil {
			t.Errorf("got the key %q, %v; want %q", got.AccessKeyID, err, want)
		}
	}
	for name, want := range map[string]string{"reader": "base.reader", "partner": "base.reader.partneragreed", "pod": "jwt.pod"} {
		t.Setenv("AWS_PROFILE", name)
		expect(config.S3{}, want)
	}
	if asked.Load() != 0 {
		t.Error("the metadata service was asked")
	}
	expect(config.S3{Profile: "host"}, "instance.host")
	t.Setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", os.Getenv("AWS_EC2_METADATA_SERVICE_ENDPOINT")+"/container")
	t.Setenv("AWS_PROFILE", "task")
	expect(config.S3{}, "container.task")
}

func TestProfilesThatGiveNoKeysSayWhyAndAskNoMetadata(t *testing.T) {
	asked := useStandIns(t)
	for name, want := range map[string]string{
		"": "no credentials", "absent": `profile "absent"`, "sourceless": `profile "sourceless"`,
		"denied": "AccessDenied", "garbled": "credential_process", "outage": "503",
	} {
		_, err := provider(config.S3{Profile: name}).RetrieveWithCredContext(nil)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("profile %q: got %v, want %q", name, err, want)
		}
		if final := fault.KindOf(err) == fault.Config; final == (name == "outage") {
			t.Errorf("profile %q: %v has the kind %q", name, err, fault.KindOf(err))
		}
	}
	if asked.Load() != 0 {
		t.Error("the metadata service was asked")
	}
}
