package files

import (
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/itlightning/dateparse"
)

// A DateOrder says how to read a date such as 03/04/2026.
// With the empty order, a date that could be read both ways is refused.
type DateOrder string

// The orders.
const (
	DayFirst   DateOrder = "day-first"
	MonthFirst DateOrder = "month-first"
)

var errNotDate = errors.New("is not a date; write it like 2026-03-04 or 2026-03-04T09:00:00+01:00")

// serial matches the days since 1900 that a spreadsheet keeps for a date.
var serial = regexp.MustCompile(`^\d{5}([.,]\d+)?$`)

// parse reads a date, in UTC unless it has an offset.
func (order DateOrder) parse(s string) (time.Time, error) {
	if t, err := time.Parse(time.RFC3339, s); err == nil {
		return t.UTC(), nil
	}
	dayFirst, dayOK := parseDate(s, false)
	monthFirst, monthOK := parseDate(s, true)
	switch {
	case dayOK && (order == DayFirst || order == "" && (!monthOK || monthFirst.Equal(dayFirst))):
		return dayFirst, nil
	case monthOK && (order == MonthFirst || order == "" && !dayOK):
		return monthFirst, nil
	case dayOK && monthOK:
		return time.Time{}, fmt.Errorf("%q could be %s or %s; write it that way, or give the date order",
			s, dayFirst.Format(time.DateOnly), monthFirst.Format(time.DateOnly))
	case dayOK || monthOK:
		return time.Time{}, fmt.Errorf("%q is not a %s date", s, order)
	case serial.MatchString(s):
		return time.Time{}, fmt.Errorf("%.60q may be a spreadsheet's number for a date; format its cells as dates, like 2026-03-04", s)
	case dayFirst.Year() >= 1000 || monthFirst.Year() >= 1000:
		return time.Time{}, fmt.Errorf("%.60q does not say its offset from UTC; write it like 2026-03-04T09:00:00+01:00", s)
	}
	return time.Time{}, fmt.Errorf("%.60q %w", s, errNotDate)
}

func parseDate(s string, monthFirst bool) (time.Time, bool) {
	// Its detailed message for a long fraction of a second slices out of range.
	t, err := dateparse.ParseIn(s, time.UTC, dateparse.PreferMonthFirst(monthFirst), dateparse.SimpleErrorMessages(true))
	if err != nil || t.UTC().Year() > 9999 {
		return time.Time{}, false
	}
	// Go gives an abbreviation such as EST no offset, and a missing year as 0.
	zone, offset := t.Zone()
	placed := offset != 0 || zone == "" || zone == "UTC" || zone == "GMT" || !t.IsZero() && t.Location() == time.Local
	return t.UTC(), placed && t.Year() >= 1000
}
