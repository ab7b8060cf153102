package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"feeder/internal/fault"
)

// Problem is one mistake and its place. Its message holds no secret.
type Problem struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Column  int    `json:"column"`
	Message string `json:"message"`
}

func (p Problem) String() string {
	return fmt.Sprintf("%s:%d:%d: %s", p.File, p.Line, p.Column, p.Message)
}

// Problems lists mistakes in file order. As an error it prints one on each line.
type Problems []Problem //nolint:errname // it is also returned as a plain list, for warnings

func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}

// sorted returns a copy in file order, without repeats.
func (ps Problems) sorted() Problems {
	var unique Problems
	for _, p := range ps {
		if !slices.Contains(unique, p) {
			unique = append(unique, p)
		}
	}
	slices.SortStableFunc(unique, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column))
	})
	return unique
}

// err returns nil for no problems.
func (ps Problems) err() error {
	if len(ps) == 0 {
		return nil
	}
	return fault.Config.Errorf("%w", ps.sorted())
}

// saying completes a Problem that holds only a place and its path.
func (p Problem) saying(message string) Problem {
	p.Message += message
	return p
}
