package epoch

import "feeder/internal/source"

// Feed returns feed with a unit for each timestamp column. A feed is read once, so the unit is that of the pages so far.
func (c Columns) Feed(feed source.Feed) source.Feed {
	return source.EditedFeed{Feed: feed, Begin: func(want source.Want) (source.Want, func(*source.Page) error) {
		seen := tallies{}
		return c.Inner(want), func(page *source.Page) error {
			c.convertPage(page, want, seen)
			return nil
		}
	}}
}

func (c Columns) convertPage(page *source.Page, want source.Want, seen tallies) {
	times := c.pending(want, page.Schema)
	if len(times) == 0 {
		return
	}
	conv := converter{Columns: c, schema: page.Schema, keys: len(want.Key), times: times}
	conv.tally(&page.Batch, times, seen)
	conv.takeUnits(seen)
	conv.apply(&page.Batch)
	page.Schema = withTimes(page.Schema, times)
}
