package file

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"

	"feeder/internal/config"
	"feeder/internal/fault"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/spec"
)

func TestAGrantOnOnePrefixIsEnough(t *testing.T) {
	const rows = "id,a\n1,x\n"
	b := &bucket{Objects: stacktest.ObjectsAt(t, stacktest.Up(t, stacktest.Private(t), stacktest.S3)[0].Address)}
	for key, content := range (tree{
		"users/_SUCCESS": "", "users/0.csv": rows, "other/_SUCCESS": "", "other/0.csv": rows,
		"daily/users/dt=2026-03-01/_SUCCESS": "", "daily/users/dt=2026-03-01/0.csv": rows, "daily/users/dt=2026-03-02/0.csv": rows,
	}) {
		b.Put(key, content)
	}
	// Amazon S3 does not tell such a user that a key is missing, as SeaweedFS does.
	secretive := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: b.Address})
	secretive.ModifyResponse = func(r *http.Response) error {
		if r.StatusCode == http.StatusNotFound && r.Request.Method == http.MethodHead {
			r.StatusCode = http.StatusForbidden
		}
		return nil
	}
	amazon := httptest.NewServer(secretive)
	defer amazon.Close()

	for _, endpoint := range []string{"http://" + b.Address, amazon.URL} {
		b.settings = config.S3{Endpoint: endpoint, AccessKey: stacktest.S3UsersReader, SecretKey: config.NewSecret(stacktest.S3SecretKey)}
		for _, path := range []string{"users", "users/0.csv", "daily/users/dt=*", "daily/users/dt=2026-03-01"} {
			got, err := load(t, b.source(t, spec.Source{File: path}), byID)
			if want := `id:string a:string / ["1" "x"]`; err != nil || got.String() != want {
				t.Errorf("%s gave %v, %v", path, got, err)
			}
		}
		for path, want := range map[string]string{
			"daily/users/dt=2026-03-02": "has no _SUCCESS", "users/1.csv": "does not exist", "later/users": "does not exist",
		} {
			_, err := load(t, b.source(t, spec.Source{File: path}), byID)
			checkFault(t, err, fault.NotReady, want)
		}
		for _, path := range []string{"other", "other/0.csv"} {
			_, err := load(t, b.source(t, spec.Source{File: path}), byID)
			checkFault(t, err, fault.Config, "access is refused")
		}
	}
}
