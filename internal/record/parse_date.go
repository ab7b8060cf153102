package record

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// DateOrder says how to read a date such as 01/02/2026. The empty order refuses it.
type DateOrder string

// The orders.
const (
	DayFirst   DateOrder = "day_first"
	MonthFirst DateOrder = "month_first"
)

const (
	weekday  = `^(?:[A-Za-z]{3,9},? )?`
	restOfIt = `(?:,? +|[Tt]|$)(.*)$`
)

var (
	yearLast    = regexp.MustCompile(`^(\d\d?)[./-](\d\d?)[./-](\d{4})` + restOfIt)
	yearFirst   = regexp.MustCompile(`^(\d{4})[./-](\d\d?)[./-](\d\d?)` + restOfIt)
	basicISO    = regexp.MustCompile(`^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)?(.*)$`)
	dayAndMonth = regexp.MustCompile(weekday + `(\d\d?)[ -]([A-Za-z]{3,9})[ -](\d{4})` + restOfIt)
	monthAndDay = regexp.MustCompile(weekday + `([A-Za-z]{3,9}) (\d\d?),? (\d{4})` + restOfIt)
	timeOfDay   = regexp.MustCompile(`^(\d\d?)(:\d\d(?::\d\d(?:[.,]\d+)?)?)(?:[ \x{202f}]?([AaPp])[Mm]\b)?(.*)$`)
)

// ISO rewrites a date that has its year last, and returns any other text as it is.
func (o DateOrder) ISO(text string) string {
	if o == "" {
		return text
	}
	m := yearLast.FindStringSubmatch(trim(text))
	if m == nil {
		return text
	}
	day, month := m[1], m[2]
	if o == MonthFirst {
		day, month = month, day
	}
	if iso := standard(m[3], month, day, m[4]); iso != "" {
		return iso
	}
	return text
}

// respell rewrites a time that can be read in only one way in the SQL form, or returns "".
func respell(text string) string {
	if m := yearFirst.FindStringSubmatch(text); m != nil {
		return standard(m[1], m[2], m[3], m[4])
	}
	if m := basicISO.FindStringSubmatch(text); m != nil {
		return standard(m[1], m[2], m[3], strings.TrimSuffix(m[4]+":"+m[5]+":"+m[6], ":")+m[7])
	}
	if m := dayAndMonth.FindStringSubmatch(text); m != nil {
		return standard(m[3], monthNumber(m[2]), m[1], m[4])
	}
	if m := monthAndDay.FindStringSubmatch(text); m != nil {
		return standard(m[3], monthNumber(m[1]), m[2], m[4])
	}
	return ""
}

func monthNumber(name string) string {
	for month := time.January; month <= time.December; month++ {
		if strings.EqualFold(name, month.String()) || strings.EqualFold(name, month.String()[:3]) {
			return strconv.Itoa(int(month))
		}
	}
	return ""
}

// standard returns "" for a date that does not exist, or a clock that is none.
func standard(year, month, day, clock string) string {
	date := fmt.Sprintf("%s-%02s-%02s", year, month, day)
	if _, err := time.Parse(time.DateOnly, date); err != nil {
		return ""
	}
	if clock == "" {
		return date
	}
	m := timeOfDay.FindStringSubmatch(clock)
	if m == nil {
		return ""
	}
	hour, _ := strconv.Atoi(m[1])
	if half := strings.ToLower(m[3]); half != "" {
		if hour < 1 || hour > 12 {
			return ""
		}
		hour %= 12
		if half == "p" {
			hour += 12
		}
	}
	return fmt.Sprintf("%s %02d%s%s", date, hour, m[2], m[4])
}
