package spec

import "time"

// Database is a table or a query in PostgreSQL or MySQL.
type Database struct {
	// URL has no user, password or query. The worker's own config supplies those.
	URL string `json:"url"`
	// One of Table, which may name its schema, and Query is set.
	Table string `json:"table,omitempty"`
	Query string `json:"query,omitempty"`
	// PageSize is how many rows one query asks for. Zero leaves it to the source.
	PageSize int `json:"page_size,omitempty"`
}

// HTTP is an API that answers GET with pages of JSON. Paths into a page are dotted, such as data.items.
type HTTP struct {
	// URL has no user, password or query. The worker's own config supplies those, and the headers.
	URL string `json:"url"`
	// Items is the path of the array of records. Empty means that the page is that array.
	Items  string `json:"items,omitempty"`
	Paging Paging `json:"paging,omitzero"`
	// Since names the parameter that takes the window's lower bound.
	Since       string     `json:"since,omitempty"`
	SinceFormat TimeFormat `json:"since_format,omitempty"`
	// Watermark is the path of the time, or integer, that the source's data is visible up to.
	Watermark string `json:"watermark,omitempty"`
	// Interval is the least time between requests.
	Interval time.Duration `json:"interval,omitempty"`
	// Timeout bounds one request. Zero leaves it to the source.
	Timeout time.Duration `json:"timeout,omitempty"`
}

// Paging says how to get the next page. With none of Token, Next and Offset set, a Link header is followed.
type Paging struct {
	// Token is the path of the next page's token, and Param the parameter that takes it.
	Token string `json:"token,omitempty"`
	Param string `json:"param,omitempty"`
	// Next is the path of the next page's URL.
	Next string `json:"next,omitempty"`
	// Offset names the parameter that takes the number of records to skip.
	Offset string `json:"offset,omitempty"`
	// Limit names the parameter that takes Size.
	Limit string `json:"limit,omitempty"`
	Size  int    `json:"size,omitempty"`
}

// TimeFormat is how a time is written in a request. Empty is RFC3339.
type TimeFormat string

// The time formats.
const (
	RFC3339      TimeFormat = "rfc3339"
	EpochSeconds TimeFormat = "epoch_s"
	EpochMillis  TimeFormat = "epoch_ms"
)
