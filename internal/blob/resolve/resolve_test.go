package resolve

import (
	"fmt"
	"testing"

	"feeder/internal/fault"
)

func TestAStoreIsChosenByTheURL(t *testing.T) {
	for url, want := range map[string]string{
		"/lake/users.csv": "blob.Local", "/lake/s3://users.csv": "blob.Local", "s3://lake/users.csv": "*s3.Store",
	} {
		store, err := Store(nil, url, "")
		if got := fmt.Sprintf("%T", store); err != nil || got != want {
			t.Errorf("%s: got %s, %v; want %s", url, got, err, want)
		}
	}
	if _, err := Store(nil, "gs://lake/users.csv", ""); fault.KindOf(err) != fault.Config {
		t.Errorf("an unknown scheme gave %v", err)
	}
}
