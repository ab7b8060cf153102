package realtime

import (
	"slices"

	"feeder/internal/record"
	"feeder/internal/source/epoch"
)

// inStatedUnits returns a reading's get, with the numbers of the fields under `epoch` as times.
func (b *batch) inStatedUnits(get func(string, record.Type) (record.Value, error)) func(string, record.Type) (record.Value, error) {
	if len(b.Pipeline.Realtime.Source.Epoch) == 0 {
		return get
	}
	return func(path string, as record.Type) (record.Value, error) {
		unit := b.Pipeline.Realtime.Source.Epoch[path]
		if unit == "" || as.Elem() != record.Timestamp && as != record.Unknown {
			return get(path, as)
		}
		v, err := get(path, record.Unknown)
		if err != nil {
			return v, err
		}
		if as == record.Unknown {
			as = record.Timestamp
			if v.Type().IsList() {
				as = record.ListOf(as)
			}
		}
		if as.IsList() && v.Type() == record.String {
			if v, err = record.SplitTimes(v.Text()); err != nil {
				return v, err
			}
		}
		return record.StatedEpoch(unit).Convert(v, as, b.view.zone)
	}
}

// timeColumns gives each latest column of times one unit in a folder. An event's own time needs none, as it is of the present day.
func (f *Folders) timeColumns(v *view) epoch.Columns {
	settings := f.Pipeline.Realtime
	c := epoch.Columns{
		Units: map[string]record.EpochUnit{}, Times: map[string]record.Type{}, Optional: true,
		HasNulls: true, Dates: settings.Source.Dates, Zone: v.zone,
	}
	for _, name := range v.Latest {
		path := v.Path(name)
		if t := v.types[name]; t.Elem() == record.Timestamp && path != settings.Batch && !slices.Contains(settings.ID, path) {
			c.Times[path], c.Units[path] = t, settings.Source.Epoch[path]
		}
	}
	return c
}
