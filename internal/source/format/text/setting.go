package text

import "strings"

// SettingError means that a file is probably misread, and that some settings of its source would read it rightly.
type SettingError struct {
	error
	// Settings are YAML, such as "quoting: none".
	Settings []string
}

func (e *SettingError) Unwrap() error { return e.error }

// listed writes settings for a message.
func listed(settings []string) string {
	return "`" + strings.Join(settings, "` and `") + "`"
}
