package api

import "encoding/json"

// Filters has a condition for each of some item columns. All must hold.
type Filters map[string]json.RawMessage
