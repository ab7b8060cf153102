package crontab_test

import (
	"fmt"
	"testing"
	"time"

	"feeder/internal/config/crontab"
)

func TestASkippedTimeIsMadeUpWhenTheClocksGoForward(t *testing.T) {
	for _, c := range []struct{ line, zone, want string }{
		{"30 2 * * *", "America/New_York", "[2028-03-12 03:00:00 -0400 EDT]"},
		{"@daily", "America/Santiago", "[2028-09-03 01:00:00 -0300 -03]"},
		{"0,30 2 * * sun", "Europe/Berlin", "[2028-03-26 03:00:00 +0200 CEST]"},
		{"30 2 * * mon", "Europe/Berlin", "[]"},
		{"0 3 * * *", "Europe/Berlin", "[]"},
		{"*/10 2 * * *", "Europe/Berlin", "[]"},
		{"30 2 * * *", "UTC", "[]"},
	} {
		zone, err := time.LoadLocation(c.zone)
		if err != nil {
			t.Fatal(err)
		}
		from := time.Date(2028, 1, 1, 0, 0, 0, 0, zone)
		if got, err := crontab.MakeUps(c.line, from, from.AddDate(1, 1, 0)); err != nil || fmt.Sprint(got) != c.want {
			t.Errorf("%s in %s: got %v, %v; want %s", c.line, c.zone, got, err, c.want)
		}
	}
}

func TestARepeatedTimeIsNamedByItsFirstCopy(t *testing.T) {
	for _, c := range []struct{ line, zone, want string }{
		{"30 1 * * *", "America/New_York", "[2028-11-05 01:30:00 -0400 EDT]"},
		{"0,30 2 * * sun", "Europe/Berlin", "[2028-10-29 02:00:00 +0200 CEST 2028-10-29 02:30:00 +0200 CEST]"},
		{"15,45 1 * * *", "Australia/Lord_Howe", "[2028-04-02 01:45:00 +1100 +11]"},
		{"0 3 * * *", "Europe/Berlin", "[]"},
		{"30 * * * *", "Europe/Berlin", "[]"},
		{"30 1 * * *", "UTC", "[]"},
	} {
		zone, err := time.LoadLocation(c.zone)
		if err != nil {
			t.Fatal(err)
		}
		from := time.Date(2028, 1, 1, 0, 0, 0, 0, zone)
		if got, err := crontab.Repeats(c.line, from, from.AddDate(1, 0, 0)); err != nil || fmt.Sprint(got) != c.want {
			t.Errorf("%s in %s: got %v, %v; want %s", c.line, c.zone, got, err, c.want)
		}
	}
}
