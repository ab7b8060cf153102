// Package docs puts the manual into the binary, so that the console's links to the runbook need no other host.
package docs

import "embed"

// Files has the pages, and what they link to in this folder and below it.
//
//go:embed *.md *.png *.yaml */*
var Files embed.FS

// Schema is the JSON Schema of feeder.yaml.
//
//go:embed feeder.schema.json
var Schema []byte
