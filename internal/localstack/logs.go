package localstack

import (
	"bytes"
	"io"
	"os"
	"strings"
)

const (
	tailLines = 15
	tailBytes = 8 << 10
)

// logTail formats the end of a log, and where to find the rest, to follow an error.
func logTail(path string) string {
	f, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer f.Close()
	// A shorter file refuses the seek and is read from its start.
	_, _ = f.Seek(-tailBytes, io.SeekEnd)
	text, _ := io.ReadAll(f)
	if len(text) == 0 {
		return ""
	}
	return lastLines(string(text)) + "\n(full log: " + path + ")"
}

func lastLines(text string) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return "\n    " + strings.Join(lines[max(0, len(lines)-tailLines):], "\n    ")
}

func logContains(path, text string) bool {
	log, err := os.ReadFile(path)
	return err == nil && bytes.Contains(log, []byte(text))
}
