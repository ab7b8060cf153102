package config

import (
	"cmp"
	"reflect"
)

// formats has the reader of each type and format that package keys names.
var formats map[string]func(value) (any, bool)

// Some of the readers use the table, so it cannot be a variable's initial value.
func init() {
	formats = map[string]func(value) (any, bool){
		"text":     untyped(value.text),
		"word":     untyped(value.word),
		"integer":  untyped(value.integer),
		"number":   untyped(value.number),
		"boolean":  untyped(value.boolean),
		"duration": untyped(value.duration),
		"share":    untyped(value.share),
		"size":     untyped(value.bytes),
		"rate":     untyped(value.perSecond),
		"path":     untyped(value.filePath),
		"zone":     untyped(value.zone),

		"any-case":       untyped(value.anyCase),
		"bounds":         untyped(value.bounds),
		"bucket":         untyped(value.bucket),
		"column-type":    untyped(value.columnType),
		"columns":        untyped(listOf("column")),
		"conditions":     untyped(value.conditions),
		"cron":           untyped(value.cron),
		"decimal":        untyped(value.decimalMark),
		"drift":          untyped(value.drift),
		"encoding":       untyped(value.encoding),
		"field":          untyped(value.field),
		"fields":         untyped(listOf("field")),
		"filler":         untyped(value.filler),
		"growth":         untyped(value.growth),
		"header":         untyped(value.header),
		"json-path":      untyped(value.jsonPath),
		"link":           untyped(value.link),
		"list-separator": untyped(value.listSeparator),
		"marker":         untyped(value.marker),
		"meanings":       untyped(value.meanings),
		"name":           untyped(value.name),
		"null-words":     untyped(value.nullWords),
		"pem":            untyped(value.pemPath),
		"positive":       untyped(value.positive),
		"probed":         untyped(value.probed),
		"query":          untyped(value.query),
		"recall":         untyped(value.recall),
		"recent":         untyped(value.recent),
		"registry":       untyped(value.registry),
		"replicas":       untyped(value.replicas),
		"request-rate":   untyped(value.rate),
		"row-rate":       untyped(value.rowRate),
		"separator":      untyped(value.separator),
		"server-tls":     untyped(value.serverTLS),
		"source-file":    untyped(value.sourceFile),
		"spaces":         untyped(listOf("space")),
		"step":           untyped(value.step),
		"tls":            untyped(value.tls),
		"token":          untyped(value.token),
		"topic":          untyped(value.topicName),
		"verbatim":       untyped(value.expand),
	}
}

func untyped[T any](read func(value) (T, bool)) func(value) (any, bool) {
	return func(v value) (any, bool) { return read(v) }
}

// into reads v as it is described into what target points to, which keeps its default if the value is wrong.
func (v value) into(target any) bool {
	to := reflect.ValueOf(target).Elem()
	if v.desc.Each && !v.isEntry {
		v.intoMap(to)
		return true
	}
	format := cmp.Or(v.desc.Format, v.desc.Type)
	if format == "" {
		return v.r.sound(func() { v.fields(target, nil) })
	}
	x, ok := formats[format](v)
	return ok && v.assign(to, reflect.ValueOf(x))
}

// assign converts x to the type of to. A boolean that is set by a word is true for the second one.
func (v value) assign(to, x reflect.Value) bool {
	switch {
	case to.Type() == reflect.TypeFor[Secret]() && v.desc.Secret:
		x = reflect.ValueOf(NewSecret(x.String()))
	case to.Kind() == reflect.Bool && v.desc.Type == "word":
		x = reflect.ValueOf(x.String() == v.desc.Words[1])
	case to.Kind() == reflect.Pointer && x.Kind() != reflect.Pointer:
		to.Set(reflect.New(to.Type().Elem()))
		to = to.Elem()
	case to.CanInt() && to.OverflowInt(x.Int()):
		v.fail("%s is too large", v.shown())
		return false
	}
	to.Set(x.Convert(to.Type()))
	return true
}

// intoMap reads a mapping from names, which may hold variables, to values. The map stays nil if there are none.
func (v value) intoMap(to reflect.Value) {
	for _, child := range v.entries("a mapping such as " + v.desc.Example) {
		column, named := child.with(single(child.key)).text()
		setting := reflect.New(to.Type().Elem())
		ok := child.into(setting.Interface())
		if named {
			v.got.columns = append(v.got.columns, mention{column, child})
		}
		if named && ok {
			if to.IsNil() {
				to.Set(reflect.MakeMap(to.Type()))
			}
			to.SetMapIndex(reflect.ValueOf(column), setting.Elem())
		}
	}
}

// into returns the reader of a key whose value goes elsewhere than into a field.
func into(target any) func(value) { return func(v value) { v.into(target) } }

// readLater accepts a key that is read after its neighbours.
func readLater(value) {}
