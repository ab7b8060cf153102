package config_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"feeder/internal/config"
	"feeder/internal/fault"
)

func TestRedis(t *testing.T) {
	one, pw := []string{"a:6379"}, config.NewSecret("p/w")
	for entry, want := range map[string]config.Redis{
		"redis: local":                                              {Local: true},
		"redis: a:6379":                                             {Addresses: one},
		"redis: redis://[::1]":                                      {Addresses: []string{"[::1]:6379"}},
		"cache: rediss://u:p%2Fw@a/3":                               {Addresses: one, Username: "u", Password: pw, DB: 3, TLS: &config.TLS{}},
		"cache: {kind: redis, address: local, db: 2}":               {Local: true, DB: 2},
		"redis: {url: redis://:old@a/3, password: p/w, db: 0}":      {Addresses: one, Password: pw},
		"redis: {addresses: [a:1, b:2], cluster: true, tls: false}": {Addresses: []string{"a:1", "b:2"}, Cluster: true},
		"redis: {address: a:6379, sentinel: {master: m, username: s, password: p/w}}": {
			Addresses: one, Sentinel: config.Sentinel{Master: "m", Username: "s", Password: pw},
		},
		"redis: {address: a:6379, tls: {ca: ca.pem, cert: /c.pem, key: /k.pem, server_name: n}}": {
			Addresses: one, TLS: &config.TLS{CA: "/etc/feeder/ca.pem", Cert: "/c.pem", Key: "/k.pem", ServerName: "n"},
		},
	} {
		t.Run(entry, func(t *testing.T) {
			name, _, _ := strings.Cut(entry, ":")
			got, err := mustParse(t, connections(entry), nil).Redis(name)
			if err != nil {
				t.Fatal(err)
			}
			equal(t, got, want)
		})
	}
}

func TestRedisByWrongName(t *testing.T) {
	for name, want := range map[string]string{"kafka": "is kafka, but redis is needed", "rediss": `did you mean "redis"?`} {
		_, err := mustParse(t, users(), nil).Redis(name)
		if fault.KindOf(err) != fault.Config || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", name, err, want)
		}
	}
}

func TestTemporal(t *testing.T) {
	for text, want := range map[string]config.Temporal{
		"connections: local":            {Local: true, Namespace: "default"},
		connections("temporal: a:7233"): {Address: "a:7233", Namespace: "default"},
		connections("temporal: {address: a:7233, namespace: n, api_key: k, tls: true}"): {
			Address: "a:7233", Namespace: "n", APIKey: config.NewSecret("k"), TLS: &config.TLS{},
		},
	} {
		got, err := mustParse(t, text, nil).Temporal()
		if err != nil {
			t.Fatal(err)
		}
		equal(t, got, want)
	}
}

func TestServingNeedsNoTemporal(t *testing.T) {
	c := mustParse(t, connections("redis: local"), nil)
	_, err := c.Temporal()
	wantOne(t, problemsOf(t, err), 1, "add `temporal: local`")
	wantOne(t, c.Unset(), 1, "add `temporal: local`")
}

func TestUnsetVariableInAConnection(t *testing.T) {
	c := mustParse(t, connections("temporal: local", "redis: local", "cache: ${URL}")+
		"pipelines:\n  users: {kind: features, source: {file: a}, key: id, target: {connection: cache}}", nil)
	_, err := c.Redis("cache")
	wantOne(t, problemsOf(t, err), 4, "connections.cache: the environment variable URL is not set")
	wantOne(t, c.Unset(), 4, "URL is not set")
	if _, err := c.Redis("redis"); err != nil {
		t.Error(err)
	}

	_, err = mustParse(t, "connections: ${ALL}", nil).Redis("redis")
	wantOne(t, problemsOf(t, err), 1, "ALL is not set")
}

func TestUnreadableTLSFiles(t *testing.T) {
	for want, files := range map[string]config.TLS{
		"no such file":       {CA: "testdata/absent.pem"},
		"no PEM certificate": {CA: "testdata/full.yaml"},
		"with tls.key":       {Cert: "testdata/full.yaml", Key: "testdata/full.yaml"},
	} {
		if _, err := files.Config(); fault.KindOf(err) != fault.Config || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

const password = "hunter2"

func TestValuesHideSecrets(t *testing.T) {
	c := mustParse(t, connections(
		"temporal: {address: a:1, api_key: hunter2}",
		"redis: {url: redis://u:hunter2@a, sentinel: {master: m, password: hunter2}}",
	)+`pipelines: {users: {kind: features, source: {file: a}, key: id, confirm: {url: "http://u:hunter2@a?t=hunter2"}}}`, nil)
	redis, _ := c.Redis("redis")
	temporal, _ := c.Temporal()
	p, _ := c.Pipeline("users")
	equal(t, redis.Password.Reveal(), password)
	for _, v := range []any{c, *c, redis, temporal, p, redis.Password} {
		encoded, err := json.Marshal(v)
		if err != nil {
			t.Fatal(err)
		}
		if printed := fmt.Sprintf("%s %v %+[2]v %#[2]v %[2]s %[2]q", encoded, v); strings.Contains(printed, password) {
			t.Errorf("%T shows the password: %s", v, printed)
		}
	}
}

func TestMessagesHideSecrets(t *testing.T) {
	for _, text := range []string{
		connections("redis: redis://u:hunter2%zz@a"),
		connections("redis: redis://u:12/hunter2@a"),
		connections("redis: redis://u:12#hunter2@a"),
		connections("redis: redis://u:a@b/hunter2@a"),
		connections("redis: redis://a?password=hunter2"),
		connections("redis: redis://hunter2@a"),
		connections("redis: hunter2@a:6379"),
		connections("redis://u:hunter2@a"),
		connections("redis: local", "redis://u:hunter2@a: x"),
		connections("cache: postgres://u:hunter2@a"),
		connections("elasticsearch: htps://u:hunter2@a"),
		connections("redis: {address: a:1, password: hunter2"),
		connections("redis: {address: a:1, password: *hunter2}"),
		connections("redis: {address: a:1, password: !hunter2 }"),
		connections("redis: {address: a:1, password: @hunter2}"),
		connections("redis: {address: a:1, password: a,hunter2,hunter2}"),
		connections("redis: {address: a:1, password hunter2}"),
		connections(`redis: {address: a:1, password: "${hunter2"}`),
		connections("redis:", "  address: a:1", "  password: |hunter2"),
		connections("redis:", "  password: hunter2", "    address: a:1"),
		connections(`redis: {address: a:1, db: "${SECRET}"}`),
		connections(`redis: {address: a:1, tls: {cert: c, key: "-----BEGIN KEY hunter2"}}`),
		users("target: {connection: redis://u:hunter2@a}"),
		users("source: {file: s3://u:hunter2@a}"),
		users("confirm: {url: ftp://u:hunter2@a}"),
		users("confirm: {url: http://u:12/hunter2@a}"),
	} {
		_, err := parse(text, vars{"SECRET": password})
		if err == nil || strings.Contains(fmt.Sprintf("%+v", err), password) {
			t.Errorf("%s gave: %v", text, err)
		}
	}
}
