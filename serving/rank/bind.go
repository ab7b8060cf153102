package rank

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"feeder/internal/record"
)

// keptBindings covers the versions that are in use together during a switch or a rollback.
const keptBindings = 8

// binder finds a list of features in an Input's schemas, and remembers where.
type binder struct {
	features []feature
	// numeric says that every feature must come out as a number.
	numeric bool
	recent  atomic.Pointer[[]binding]
}

type binding struct {
	user, item record.Schema
	sources    []string
	columns    []column
	err        error
}

// featureError names a feature that is not satisfied.
type featureError struct {
	feature feature
	cause   error
}

func (e featureError) Error() string { return fmt.Sprintf("feature %q: %s", e.feature.text, e.cause) }

// bind returns a column for each feature, or a featureError.
func (b *binder) bind(in *Input) ([]column, error) {
	columns, err := b.find(in)
	if err != nil {
		return nil, err
	}
	for i := range columns {
		if err := columns[i].checkVectors(in); err != nil {
			return nil, featureError{b.features[i], err}
		}
	}
	return columns, nil
}

// find is the part of bind that depends only on the schemas and the sources.
func (b *binder) find(in *Input) ([]column, error) {
	var recent []binding
	if kept := b.recent.Load(); kept != nil {
		recent = *kept
	}
	for i := range recent {
		old := &recent[i]
		if slices.Equal(old.item, in.ItemSchema) && slices.Equal(old.user, in.User.Schema) && slices.Equal(old.sources, in.Sources) {
			return old.columns, old.err
		}
	}
	made := binding{user: slices.Clone(in.User.Schema), item: slices.Clone(in.ItemSchema), sources: slices.Clone(in.Sources)}
	for _, f := range b.features {
		c, err := f.bind(in, b.numeric)
		if err != nil {
			made.columns, made.err = nil, featureError{f, err}
			break
		}
		made.columns = append(made.columns, c)
	}
	// Of two bindings made at once one may be lost, and is then made again.
	recent = append([]binding{made}, recent[:min(len(recent), keptBindings-1)]...)
	b.recent.Store(&recent)
	return made.columns, made.err
}

func (f feature) bind(in *Input, numeric bool) (column, error) {
	if f.cross != "" {
		return f.bindCross(in)
	}
	at, err := f.locate(f.operands[0], in)
	c := column{place: at}
	switch {
	case err != nil || !numeric || at.typ == record.Unknown:
		return c, err
	case at.typ.IsList():
		return c, fmt.Errorf("it is a %s, not a number; use it in overlap() or dot()", at.typ)
	case f.categories != nil:
		c.codes, err = codesOf(f.categories, at.typ)
		return c, err
	case at.typ == record.String && at.origin != itemID && at.origin != userID:
		return c, errors.New("it is a string, not a number; use it in overlap(), or list its categories in a model's features.json")
	}
	return c, nil
}

func (f feature) bindCross(in *Input) (column, error) {
	var places [2]place
	for i, operand := range f.operands {
		at, err := locate(operand, in)
		if err != nil {
			return column{}, err
		}
		if f.cross == dot && at.typ.Elem() != record.Unknown && (!at.typ.IsList() || !at.typ.Elem().IsNumber()) {
			return column{}, fmt.Errorf("%s has the type %s, and dot() takes lists of numbers", operand, at.typ)
		}
		places[i] = at
	}
	user, item := places[0], places[1]
	if item.ofUser() {
		user, item = item, user
	}
	if !user.ofUser() || item.ofUser() {
		return column{}, fmt.Errorf("%s() takes one column of the user and one of the item", f.cross)
	}
	return column{place: item, cross: f.cross, user: user}, nil
}

// locate prefers a column of exactly that name to one that has spaces for its underscores.
func (f feature) locate(name string, in *Input) (place, error) {
	at, err := locate(name, in)
	if err == nil || !f.underscored {
		return at, err
	}
	var matches []string
	for of, schema := range map[Entity]record.Schema{OfItem: in.ItemSchema, OfUser: in.User.Schema} {
		for _, column := range schema {
			if f.names(name, of, column.Name) {
				matches = append(matches, string(of)+"."+column.Name)
			}
		}
	}
	switch len(matches) {
	case 0:
		return at, err
	case 1:
		return locate(matches[0], in)
	}
	slices.Sort(matches)
	return place{}, fmt.Errorf(`it may be %q or %q; say which under "features" in %s`, matches[0], matches[1], declarationFile)
}

func locate(name string, in *Input) (place, error) {
	if name == "recall" {
		return place{origin: recallScore, typ: record.Float}, nil
	}
	if pipeline, ok := strings.CutPrefix(name, "recall."); ok {
		index := slices.Index(in.Sources, pipeline)
		if index < 0 {
			return place{}, fmt.Errorf("the scene does not recall from %q", pipeline)
		}
		return place{origin: sourceScore, index: index, typ: record.Float}, nil
	}
	if column, ok := strings.CutPrefix(name, "item."); ok {
		return locateIn(in.ItemSchema, column, "item", itemColumn, itemID)
	}
	if column, ok := strings.CutPrefix(name, "user."); ok {
		return locateIn(in.User.Schema, column, "user", userColumn, userID)
	}
	item, user := in.ItemSchema.Index(name), in.User.Schema.Index(name)
	switch {
	case item >= 0 && user >= 0:
		return place{}, fmt.Errorf("both items and users have that column; write item.%s or user.%[1]s", name)
	case item >= 0:
		return place{origin: itemColumn, index: item, typ: in.ItemSchema[item].Type}, nil
	case user >= 0:
		return place{origin: userColumn, index: user, typ: in.User.Schema[user].Type}, nil
	}
	return place{}, fmt.Errorf("neither the item nor the user features have a column %q", name)
}

func locateIn(schema record.Schema, name, entity string, column, id origin) (place, error) {
	switch index := schema.Index(name); {
	case index >= 0:
		return place{origin: column, index: index, typ: schema[index].Type}, nil
	case name == "id":
		return place{origin: id, typ: record.String}, nil
	case len(schema) == 0:
		return place{}, fmt.Errorf("no %s features are configured, or none are published yet", entity)
	}
	return place{}, fmt.Errorf("the %s features have no column %q", entity, name)
}
