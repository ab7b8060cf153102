package checks

import (
	"fmt"
	"strings"
	"testing"
)

func TestNewKeysThatRespellLiveOnesFail(t *testing.T) {
	keys := func(format string, first, count int) []string {
		var keys []string
		for id := first; id < first+count; id++ {
			keys = append(keys, fmt.Sprintf(format, id))
		}
		return keys
	}
	for _, c := range []struct {
		live, added  string
		first, parts int
		fails        bool
	}{
		{"%d", "%d.0", 1, 1, true},
		{"%d", "%d.0", 5000, 1, true},
		{"%d.0", "%d", 1, 1, true},
		{"%d", "movie:%d", 1, 1, true},
		{"movie:%d", "%d", 1, 1, true},
		{"%d", "%07d", 1, 1, true},
		{"%07d", "%d", 1, 1, true},
		{"tt%07d", "%d", 1, 1, true},
		{"sku-%dx", "SKU-%dX", 1, 1, true},
		{"%d", " %d", 1, 1, true},
		{"%d:%[1]d", "%d.0:%[1]d.0", 1, 2, true},
		{"%d", "%d", 5000, 1, false},
		{"%04d", "%04d", 1000, 1, false},
		{"movie:%d", "tv:%d", 1, 1, false},
		{"A%d", "B%d", 1, 1, false},
		{"%d", "tv:%d", 5000, 1, false},
		{"%d", "%d:%[1]d", 1, 2, false},
	} {
		for _, count := range []int{1, 200} {
			live, isLive := keys(c.live, 1, 300), map[string]bool{}
			for _, key := range live {
				isLive[key] = true
			}
			findings := CompareKeys(keys(c.added, c.first, count), live, c.parts).Judge(isLive)
			if fails := len(findings) > 0; fails != c.fails {
				t.Errorf("%d keys of %+v: got %v", count, c, findings)
			}
		}
	}
}

func TestOneKeyThatWouldDoubleADocumentFails(t *testing.T) {
	for _, c := range []struct {
		live, added string
		parts       int
		fails       bool
	}{
		{"007|100|101", "7", 1, true},
		{"7.0|8|9", "7", 1, true},
		{"7|8|9", "007", 1, true},
		{"7|08|9", "007", 1, false},
		{"007|42|0101", "7", 1, false},
		{"7|8.0|9", "7.0", 1, true},
		{"7.00|8", "7", 1, true},
		{`="007"|8`, "007", 1, true},
		{"'007|8", "007", 1, true},
		{"b'x'|y", "x", 1, true},
		{"AB  |ABCD", "AB", 1, true},
		{"1e+05|99999", "100000", 1, true},
		{"007:03|100:10", "7:3", 2, true},
		{"007|100|101", "8", 1, false},
		{"7|8|9", "70", 1, false},
		{"1|01|2|3", "02", 1, false},
		{"1.0|1.1|2", "1.10", 1, false},
	} {
		live, added := strings.Split(c.live, "|"), []string{c.added}
		for id := range 30 {
			added = append(added, strings.Repeat("500:", c.parts-1)+fmt.Sprint(500+id))
		}
		keys, isLive := CompareKeys(added, live, c.parts), map[string]bool{}
		for _, key := range keys.Keys() {
			isLive[key] = strings.Contains("|"+c.live+"|", "|"+key+"|")
		}
		if findings := keys.Judge(isLive); len(findings) > 0 != c.fails {
			t.Errorf("%+v: got %v", c, findings)
		}
	}
}

func TestPaddingIsKnownFromKeysOfOneWidth(t *testing.T) {
	keys := CompareKeys([]string{"7"}, []string{"1000", "1001"}, 1)
	if len(keys.Judge(map[string]bool{"0007": true})) == 0 {
		t.Error("7 passes beside 0007")
	}
	if asked := CompareKeys([]string{"1002"}, []string{"999", "1001"}, 1).Keys(); len(asked) > 0 {
		t.Error("plain keys cost the lookups", asked)
	}
}
