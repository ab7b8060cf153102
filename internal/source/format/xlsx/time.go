package xlsx

import (
	"fmt"
	"math"
	"regexp"
	"strings"
	"time"

	"github.com/xuri/excelize/v2"

	"feeder/internal/record"
)

// display is what a style shows a number as. Nothing else tells a date from a number.
type display uint8

const (
	asNumber display = iota
	asDate
	asClock
	asElapsed
)

func displays(held *excelize.File) []display {
	if held.Styles == nil || held.Styles.CellXfs == nil {
		return nil
	}
	custom := map[int]display{}
	if held.Styles.NumFmts != nil {
		for _, format := range held.Styles.NumFmts.NumFmt {
			custom[format.NumFmtID] = displayOf(format.FormatCode)
		}
	}
	shows := make([]display, len(held.Styles.CellXfs.Xf))
	for i, style := range held.Styles.CellXfs.Xf {
		if style.NumFmtID == nil {
			continue
		}
		var ok bool
		if shows[i], ok = custom[*style.NumFmtID]; !ok {
			shows[i] = builtIn(*style.NumFmtID)
		}
	}
	return shows
}

// builtIn knows the number formats that a workbook need not spell out, with those of East Asia and Thailand.
func builtIn(id int) display {
	switch {
	case id == 46, id == 79:
		return asElapsed
	case id >= 18 && id <= 21, id >= 32 && id <= 35, id == 45, id == 47, id == 55, id == 56, id == 75, id == 76, id == 78, id == 80:
		return asClock
	case id >= 14 && id <= 22, id >= 27 && id <= 36, id >= 50 && id <= 58, id >= 71 && id <= 81:
		return asDate
	}
	return asNumber
}

var (
	literalCode = regexp.MustCompile(`"[^"]*"|[\\_*].`)
	elapsedCode = regexp.MustCompile(`\[(h+|m+|s+)\]`)
	// bracketCode is a colour, a condition, a currency or a locale.
	bracketCode = regexp.MustCompile(`\[[^\]]*\]`)
)

func displayOf(code string) display {
	code = literalCode.ReplaceAllString(strings.ToLower(code), "")
	if elapsedCode.MatchString(code) {
		return asElapsed
	}
	code = bracketCode.ReplaceAllString(code, "")
	// A format with a place for digits is that of a number, whatever letters follow, as in 0.0 days. Only seconds have a fraction.
	switch beforeFraction, _, _ := strings.Cut(code, "s.0"); {
	case strings.ContainsAny(beforeFraction, "0#?"):
		return asNumber
	case strings.ContainsAny(code, "yd"):
		return asDate
	case strings.ContainsAny(code, "hs"):
		return asClock
	case strings.Contains(code, "m"):
		return asDate
	}
	return asNumber
}

const (
	millisPerDay = 24 * 60 * 60 * 1000
	// leapDay1900 is the number of 29 February 1900, which spreadsheets count although there was none.
	leapDay1900 = 60
	// maxDays is past the year 9999 in either date system.
	maxDays = 2_958_466
)

// timeCell reads a number of days, to the millisecond. The library's conversion drops fractions of a second.
func (b *book) timeCell(days float64, shown display) cell {
	noDate := cell{err: fmt.Errorf("%v is formatted as a time, but is none that a spreadsheet can show", days)}
	if !(math.Abs(days) < maxDays) {
		return noDate
	}
	millis := int64(math.Round(days * millisPerDay))
	start := time.Date(1899, 12, 30, 0, 0, 0, 0, time.UTC)
	switch day := millis / millisPerDay; {
	case shown == asElapsed, shown == asClock && millis >= 0 && day == 0:
		return textCell(clock(millis))
	case b.date1904:
		start = time.Date(1904, 1, 1, 0, 0, 0, 0, time.UTC)
	case day < 1 || day == leapDay1900:
		return noDate
	case day < leapDay1900:
		start = start.AddDate(0, 0, 1)
	}
	return cell{value: record.TimeValue(time.UnixMilli(start.UnixMilli() + millis))}
}

// clock writes a time of day, or a length of time whose hours may pass 24.
func clock(millis int64) string {
	if millis < 0 {
		return "-" + clock(-millis)
	}
	const millisPerHour = millisPerDay / 24
	return fmt.Sprintf("%02d:%s", millis/millisPerHour, time.UnixMilli(millis).UTC().Format("04:05.999"))
}
