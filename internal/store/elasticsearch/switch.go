package elasticsearch

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"feeder/internal/fault"
	"feeder/internal/kind/tags/docstore"
)

// Switch implements docstore.Indices, by moving the public alias.
// A plain index with the alias's name is replaced if empty, and otherwise fault.Refused.
func (s *Store) Switch(ctx context.Context, from, to string) (err error) {
	defer explain(&err, "switch", s.alias)
	v, err := s.survey(ctx)
	if err != nil {
		return err
	}
	if done, err := s.checkSwitch(v, from, to); done || err != nil {
		return err
	}
	var actions []object
	if v.squatted {
		if err := s.checkSquatterIsEmpty(ctx); err != nil {
			return err
		}
		actions = append(actions, object{"remove_index": object{"index": s.alias}})
	}
	for _, name := range v.aliased {
		if name != s.indexName(to) {
			actions = append(actions, object{"remove": object{"index": name, "alias": s.alias, "must_exist": true}})
		}
	}
	// An alias can have only one write index, so of two first switches, which remove nothing, one fails too.
	actions = append(actions, object{"add": object{
		"index": s.indexName(to), "alias": s.alias, "filter": inState(stateLive), "is_write_index": true,
	}})
	refusal := s.change(ctx, esapi.IndicesUpdateAliasesRequest{Body: object{"actions": actions}.reader()})
	if failureIn(refusal).status == 0 {
		return refusal
	}

	// Servers word a lost race in several ways, so the outcome decides.
	if v, err = s.survey(ctx); err != nil {
		return err
	}
	if done, err := s.checkSwitch(v, from, to); done || err != nil {
		return err
	}
	return refusal
}

func (s *Store) checkSwitch(v survey, from, to string) (done bool, err error) {
	target, own := v.find(to)
	if !own {
		return false, fmt.Errorf("%s: %w", s.indexName(to), docstore.ErrIndexGone)
	}
	if target.Live {
		return slices.Equal(v.aliased, []string{s.indexName(to)}), nil
	}
	live := docstore.LiveIn(v.own)
	if expected, _ := v.find(from); !expected.Live && live.ID != from {
		return false, fault.Superseded.Errorf("expected %s to be live, found %s", cmp.Or(from, "nothing"), cmp.Or(live.ID, "nothing"))
	}
	return false, nil
}

func (s *Store) checkSquatterIsEmpty(ctx context.Context) error {
	v, err := s.refreshed(ctx, s.alias)
	if err != nil {
		return err
	}
	count, err := s.count(ctx, v, object{"match_all": object{}})
	if err == nil && count > 0 {
		return fault.Refused.Errorf("an index that Feeder did not make has this name and holds %d documents: "+
			"delete it, or give the pipeline another target name", count)
	}
	return err
}
