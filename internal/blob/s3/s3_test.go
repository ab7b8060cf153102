package s3

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"feeder/internal/config"
	"feeder/internal/fault"
)

func TestReadingAheadGivesTheSameBytesInFewRequests(t *testing.T) {
	data, random := make([]byte, 48<<20), rand.New(rand.NewPCG(1, 2))
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	requests := 0
	r := &readAhead{size: int64(len(data)), fetch: func(p []byte, offset int64) error {
		requests++
		copy(p, data[offset:offset+int64(len(p))])
		return nil
	}}
	check := func(offset, size int) {
		p := make([]byte, size)
		n, err := r.ReadAt(p, int64(offset))
		want := data[offset:min(offset+size, len(data))]
		if !bytes.Equal(p[:n], want) || (n < size) != errors.Is(err, io.EOF) || r.held > maxHeld {
			t.Fatalf("%d bytes at %d gave %d, %v, with %d held", size, offset, n, err, r.held)
		}
	}
	const columns, step = 8, 32 << 10
	for at := 0; at < len(data)/columns; at += step {
		for column := range columns {
			check(column*len(data)/columns+at, step)
		}
	}
	if reads := len(data) / step; requests > reads/10 {
		t.Errorf("%d reads took %d requests", reads, requests)
	}
	for range 2000 {
		check(random.IntN(len(data)+1), random.IntN(1<<random.IntN(20)))
	}
}

func TestWhereCredentialsComeFrom(t *testing.T) {
	useStandIns(t)
	key := func(settings config.S3) (string, error) {
		value, err := provider(settings).RetrieveWithCredContext(nil)
		return value.AccessKeyID, err
	}
	if _, err := key(config.S3{}); fault.KindOf(err) != fault.Config || !strings.Contains(err.Error(), "no credentials") {
		t.Errorf("with none: %v", err)
	}
	expect := func(settings config.S3, want string) {
		t.Helper()
		if got, err := key(settings); got != want || err != nil {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
	file := filepath.Join(t.TempDir(), "credentials")
	if err := os.WriteFile(file, []byte("[lake]\naws_access_key_id = profile\naws_secret_access_key = s\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", file)
	t.Setenv("AWS_PROFILE", "lake")
	expect(config.S3{}, "profile")
	t.Setenv("AWS_ACCESS_KEY_ID", "variable")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "s")
	expect(config.S3{}, "variable")
	expect(config.S3{AccessKey: "config", SecretKey: config.NewSecret("s")}, "config")
	expect(config.S3{Credentials: config.Anonymous}, "")
}
