package message_test

import (
	"fmt"
	"strings"
	"testing"

	"feeder/internal/fault"
	"feeder/internal/kafka/message"
)

func TestASchemaPastALimitIsBadInput(t *testing.T) {
	answers := map[string]object{"/schemas/ids/1": {"schema": strings.Repeat(" ", 8<<20) + `"int"`}}
	var references []object
	for version := range 257 {
		references = append(references, object{"subject": "s", "version": version})
		answers[fmt.Sprint("/subjects/s/versions/", version)] = object{"schema": `"int"`}
	}
	answers["/schemas/ids/2"] = object{"schema": `"int"`, "references": references}
	decoder := message.NewDecoder(newRegistry(t, answers).Registry, "")
	for id, want := range map[byte]string{1: "larger than 8 MiB", 2: "more than 256 others"} {
		_, err := decoder.Decode(t.Context(), framed(id, 0), nil)
		if fault.KindOf(err) != fault.BadInput || !strings.Contains(err.Error(), want) {
			t.Errorf("schema %d: got %v, want %q", id, err, want)
		}
	}
}
