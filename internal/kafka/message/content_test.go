package message

import (
	"encoding/base64"
	"testing"

	"github.com/tidwall/gjson"
)

func TestSixteenBytesOfTextAreNotTakenForAUUID(t *testing.T) {
	for data, want := range map[string]string{
		"frank-müller-01":        "frank-müller-01",
		"{^a~$!Aü<|x%&*=":        "7b5e617e-2421-41c3-bc3c-7c7825262a3d",
		string(make([]byte, 16)): "00000000-0000-0000-0000-000000000000",
	} {
		encoded := gjson.Parse(`"` + base64.StdEncoding.EncodeToString([]byte(data)) + `"`)
		if got, err := (Decoded{Image: true}).content(encoded); err != nil || got.Str != want {
			t.Errorf("%q: got %s, %v; want %s", data, got, err, want)
		}
	}
}
