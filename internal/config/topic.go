package config

import (
	"strings"

	"feeder/internal/spec"
)

// topicReaders reads the keys that name a topic, of which a pipeline has at most one.
func (d *draft) topicReaders(t *spec.Topic) readers {
	return readers{
		"kafka": func(v value) {
			v.into(&t.Name)
			if t.Connection == "" {
				t.Connection, d.topicAt = string(kafkaService), v.problem(v.at, "")
			}
		},
		"connection": func(v value) {
			t.Connection, d.topicAt = string(kafkaService), Problem{}
			if name, ok := v.text(); ok {
				t.Connection, d.topicAt = name, v.problem(v.at, "")
			}
		},
		"envelope": into(&t.Envelope),
	}
}

func (v value) topicName(text string) string {
	switch {
	case strings.Contains(text, ":"):
		v.fail("expected a topic's name: the brokers' addresses go under connections")
	case len(text) > 249 || !onlyNameCharacters(text) || text == "." || text == "..":
		v.fail("%s is not a topic's name: use up to 249 letters, digits, _, - and .", v.shown())
	}
	return text
}

// checkTopics reports topics without a Kafka connection.
func (c *Config) checkTopics(r *reader) {
	for _, p := range c.pipelines {
		if p.topicAt == (Problem{}) {
			continue
		}
		if mistake := c.mismatch(p.spec.Topic().Connection, kafkaService); mistake != "" {
			r.problems = append(r.problems, p.topicAt.saying(mistake))
		}
	}
}

// field reads a column's name, which may hold anything, or a dotted path into a record.
func (v value) field() (string, bool) {
	text, ok := v.text()
	if strings.HasPrefix(text, "$.") {
		v.fail("expected a column, or names joined by dots such as user.id, found %s (leave out the $.)", v.shown())
		return "", false
	}
	return text, ok
}
