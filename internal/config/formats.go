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
		"share":    fromText(value.share),
		"size":     fromText(value.bytes),
		"rate":     fromText(value.perSecond),
		"path":     fromText(value.filePath),
		"zone":     fromText(value.zone),

		"any-case":       fromText(value.anyCase),
		"bounds":         untyped(value.bounds),
		"bucket":         untyped(value.bucket),
		"column-type":    untyped(value.columnType),
		"columns":        untyped(listOf("column")),
		"conditions":     untyped(value.conditions),
		"cron":           fromText(value.cron),
		"decimal":        untyped(value.decimalMark),
		"drift":          untyped(value.drift),
		"encoding":       fromText(value.encoding),
		"field":          untyped(value.field),
		"fields":         untyped(listOf("field")),
		"filler":         untyped(value.filler),
		"growth":         fromText(value.growth),
		"header":         untyped(value.header),
		"json-path":      fromText(value.jsonPath),
		"link":           untyped(value.link),
		"list-separator": untyped(value.listSeparator),
		"marker":         fromText(value.marker),
		"meanings":       untyped(value.meanings),
		"name":           fromText(value.name),
		"null-words":     untyped(value.nullWords),
		"pem":            fromText(value.pemPath),
		"positive":       value.positive,
		"probed":         untyped(value.probed),
		"query":          untyped(value.query),
		"recall":         fromText(value.recall),
		"recent":         untyped(value.recent),
		"registry":       value.registry,
		"replicas":       untyped(value.replicas),
		"request-rate":   fromText(value.rate),
		"row-rate":       fromText(value.rowRate),
		"separator":      untyped(value.separator),
		"server-tls":     untyped(value.serverTLS),
		"source-file":    fromText(value.sourceFile),
		"spaces":         untyped(listOf("space")),
		"step":           untyped(value.step),
		"tls":            untyped(value.tls),
		"token":          fromText(value.token),
		"topic":          fromText(value.topicName),
		"verbatim":       untyped(value.expand),
	}
}

func untyped[T any](read func(value) (T, bool)) func(value) (any, bool) {
	return func(v value) (any, bool) { return read(v) }
}

// fromText makes the reader of a scalar that is not empty. What parse returns is dropped if it has reported a mistake.
func fromText[T any](parse func(v value, text string) T) func(value) (any, bool) {
	return func(v value) (x any, ok bool) {
		text, ok := v.text()
		ok = ok && v.r.sound(func() { x = parse(v, text) })
		return x, ok
	}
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
