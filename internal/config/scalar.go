package config

import (
	"cmp"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // zones must not depend on what the machine has installed

	"feeder/internal/spec"
)

// text reads a scalar that is not empty.
func (v value) text() (string, bool) {
	text, ok := v.expand()
	switch {
	case !ok || text != "":
		return text, ok
	case v.n.text != "":
		v.fail("is empty once its variables are filled in")
	default:
		v.fail("is empty")
	}
	return "", false
}

const nameRule = "use up to 64 letters, digits, _, - and ."

// A count in a pattern would take milliseconds to compile, at every start.
var onlyNameCharacters = regexp.MustCompile(`^[A-Za-z0-9_.-]+$`).MatchString

func validName(name string) bool { return len(name) <= 64 && onlyNameCharacters(name) }

func (v value) name(text string) string {
	if !validName(text) {
		v.fail("%s is not a valid name: %s", v.shown(), nameRule)
	}
	return text
}

func (v value) word() (string, bool) { return v.oneOf(v.desc.Words...) }

func (v value) oneOf(options ...string) (string, bool) {
	text, ok := v.text()
	if ok && !slices.Contains(options, text) {
		v.fail("unknown value %s (%s)", v.shown(), suggest(text, options))
		return "", false
	}
	return text, ok
}

// anyCase reads a word in any case. For another tool's word it suggests Feeder's.
func (v value) anyCase(text string) string {
	for _, option := range v.desc.Words {
		if strings.EqualFold(text, option) {
			return option
		}
	}
	word := strings.NewReplacer("-", "_", " ", "_").Replace(strings.ToLower(text))
	v.fail("unknown value %s (%s)", v.shown(), suggest(cmp.Or(v.desc.Foreign[word], word), v.desc.Words))
	return ""
}

func (v value) boolean() (yes, ok bool) {
	text, ok := v.text()
	yes = strings.EqualFold(text, "true")
	if ok && !yes && !strings.EqualFold(text, "false") {
		v.fail("expected true or false, found %s", v.shown())
		return false, false
	}
	return yes, ok
}

// integer reads a whole number in base ten, whose digits may be grouped with underscores.
func (v value) integer() (int64, bool) {
	text, ok := v.text()
	if !ok {
		return 0, false
	}
	least, _ := strconv.ParseInt(v.desc.Min, 10, 64)
	most, _ := strconv.ParseInt(v.desc.Max, 10, 64)
	n, err := strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 10, 64)
	switch {
	case err != nil && n == 0:
		v.fail("expected a whole number, found %s", v.shown())
	case n < least:
		v.fail("must be at least %d", least)
	case err != nil:
		v.fail("%s is too large", v.shown())
	case most != 0 && n > most:
		v.fail("must be at most %d", most)
	default:
		return n, true
	}
	return 0, false
}

func (v value) number() (float64, bool) {
	text, ok := v.text()
	if !ok {
		return 0, false
	}
	n, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(n) || math.IsInf(n, 0) {
		v.fail("expected a number such as 0.25, found %s", v.shown())
		return 0, false
	}
	if n < 0 && v.desc.Min == "0" {
		v.fail("must not be negative")
		return 0, false
	}
	return n, true
}

var isDecimal = regexp.MustCompile(`^(\d+\.?\d*|\.\d+)$`).MatchString

// growth reads a share that may pass 100%.
func (v value) growth(text string) spec.Share {
	digits, percent := strings.CutSuffix(text, "%")
	digits = strings.TrimSpace(digits)
	// Moving the point in the text gives the float nearest to what was written; dividing by 100 may not.
	share, err := strconv.ParseFloat(digits+"e-2", 64)
	switch {
	case err != nil || !isDecimal(digits):
		v.fail("expected a share such as 20%% or 0.1%%, found %s", v.shown())
	case percent || share == 0:
		return spec.Share(share)
	case share <= 0.01:
		v.fail("%s is ambiguous: write %s or %s%%", v.shown(), spec.Share(share*100), digits)
	default:
		v.fail("%s is ambiguous: write a share with %%, as in %s%%", v.shown(), digits)
	}
	return 0
}

func (v value) share(text string) spec.Share {
	share := v.growth(text)
	if share > 1 {
		v.fail("must be at most 100%%")
	}
	return share
}

// duration reads what time.ParseDuration does, with days of 24 hours in front.
func (v value) duration() (time.Duration, bool) {
	text, ok := v.text()
	if !ok {
		return 0, false
	}
	least, _ := parseDuration(v.desc.Min)
	d, ok := parseDuration(text)
	switch {
	case strings.HasPrefix(text, "-"):
		v.fail("must not be negative")
	case ok && d < least:
		v.fail("must be at least %s", least)
	case ok:
		return d, true
	case isDecimal(text):
		v.fail("%s needs a unit: s, m, h or d, as in %[2]ss or %[2]sh", v.shown(), v.n.text)
	default:
		v.fail("expected a duration such as 30s, 10m, 4h or 1d12h, found %s", v.shown())
	}
	return 0, false
}

func parseDuration(text string) (time.Duration, bool) {
	days, rest, hasDays := strings.Cut(text, "d")
	if !hasDays {
		d, err := time.ParseDuration(text)
		return d, err == nil
	}
	hours, err := time.ParseDuration(days + "h")
	if err != nil || !isDecimal(days) {
		return 0, false
	}
	d, err := time.ParseDuration("0s" + rest)
	if err != nil || hours > (math.MaxInt64-d)/24 {
		return 0, false
	}
	return hours*24 + d, true
}

func (v value) zone(text string) string {
	if strings.EqualFold(text, "Local") || text == "localtime" {
		v.fail("%s differs from machine to machine: name a zone, such as UTC or Europe/Berlin", v.shown())
	} else if _, err := time.LoadLocation(text); err != nil {
		v.fail("unknown time zone %s (use an IANA name, such as UTC or Europe/Berlin)", v.shown())
	}
	return text
}

// filePath reads a path and makes it absolute, from the config's directory or the home directory.
func (v value) filePath(text string) string {
	if rest, inHome := strings.CutPrefix(text, "~/"); inHome {
		home, err := os.UserHomeDir()
		if err != nil {
			v.fail("cannot expand ~/: %v", err)
		}
		return filepath.Join(home, rest)
	}
	if filepath.IsAbs(text) {
		return filepath.Clean(text)
	}
	return filepath.Join(v.r.dir, text)
}
