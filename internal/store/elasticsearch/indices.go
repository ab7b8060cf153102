package elasticsearch

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"feeder/internal/fault"
	"feeder/internal/kind/tags/docstore"
)

// survey is what the cluster holds under a store's names.
type survey struct {
	own []docstore.Index
	// aliased names every index behind the public alias, the store's or not.
	aliased []string
	// squatted means that a plain index has the public alias's name.
	squatted bool
}

func (v survey) find(id string) (docstore.Index, bool) {
	if i := slices.IndexFunc(v.own, func(index docstore.Index) bool { return index.ID == id }); i >= 0 {
		return v.own[i], true
	}
	return docstore.Index{}, false
}

type description struct {
	Aliases  map[string]struct{}
	Settings struct{ Index struct{ UUID string } }
	// Mappings stays raw, since that of a foreign or newer index may have any form.
	Mappings json.RawMessage
}

func (s *Store) survey(ctx context.Context) (survey, error) {
	var reply map[string]description
	err := s.call(ctx, esapi.IndicesGetRequest{
		Index:             []string{s.alias, s.alias + ".*"},
		ExpandWildcards:   "all",
		IgnoreUnavailable: new(true),
	}, &reply)
	if err != nil {
		return survey{}, err
	}
	var v survey
	for name, d := range reply {
		if _, aliased := d.Aliases[s.alias]; aliased {
			v.aliased = append(v.aliased, name)
		}
		v.squatted = v.squatted || name == s.alias
		index, own, err := s.recognise(name, d)
		if err != nil {
			return survey{}, err
		}
		if own {
			v.own = append(v.own, index)
		}
	}
	slices.SortFunc(v.own, func(a, b docstore.Index) int { return strings.Compare(a.ID, b.ID) })
	return v, nil
}

func (s *Store) recognise(name string, d description) (index docstore.Index, own bool, err error) {
	var mapping struct {
		Meta       struct{ Feeder label } `json:"_meta"`
		Properties map[string]field
	}
	// Unmarshal fills in what fits, so a newer format shows whatever else has changed.
	fits := json.Unmarshal(d.Mappings, &mapping) == nil
	l := mapping.Meta.Feeder
	// Elastic Cloud Serverless shows no UUID. Feeder never uses an id twice, so that stands in.
	uuid := cmp.Or(d.Settings.Index.UUID, l.ID)
	if l.Format > layoutFormat {
		return docstore.Index{}, false, fault.Refused.Errorf("%s has format %d, and this release reads %d: upgrade Feeder",
			name, l.Format, layoutFormat)
	}
	_, writable := d.Aliases[s.writeAlias(l.ID)]
	if !fits || l.Format == 0 || name != s.indexName(l.ID) || !writable || l.UUID != "" && l.UUID != uuid {
		return docstore.Index{}, false, nil
	}
	_, live := d.Aliases[s.alias]
	return docstore.Index{ID: l.ID, UUID: uuid, Live: live, Shape: l.Shape, Columns: columnsOf(mapping.Properties)}, true, nil
}

// Indices implements docstore.Indices.
func (s *Store) Indices(ctx context.Context) ([]docstore.Index, error) {
	v, err := s.survey(ctx)
	return v.own, wrap(err, "list the indices of", s.alias)
}

// Create implements docstore.Indices. The settings are named without "index.", and win over those of the cluster's templates.
func (s *Store) Create(ctx context.Context, id, shape string, settings map[string]string) (_ docstore.Index, err error) {
	defer explain(&err, "create", s.indexName(id))
	l := label{Format: layoutFormat, ID: id, Shape: shape}
	if err := s.createIndex(ctx, l, settings); err != nil {
		return docstore.Index{}, err
	}
	v, err := s.survey(ctx)
	if err != nil {
		return docstore.Index{}, err
	}
	index, own := v.find(l.ID)
	if !own || index.Shape != l.Shape {
		return docstore.Index{}, fault.Refused.Errorf("another index has this name (run with --rebuild)")
	}
	l.UUID = index.UUID
	return index, s.putMapping(ctx, l.ID, object{"_meta": l.meta()})
}

// Drop implements docstore.Indices.
func (s *Store) Drop(ctx context.Context, id string) (err error) {
	defer explain(&err, "drop", s.indexName(id))
	v, err := s.survey(ctx)
	index, own := v.find(id)
	if err != nil || !own {
		return err
	}
	if index.Live {
		return fault.Refused.Errorf("it is live")
	}
	return s.change(ctx, esapi.IndicesDeleteRequest{Index: []string{s.indexName(id)}, IgnoreUnavailable: new(true)})
}

const replicasSetting = "number_of_replicas"

// unevenCopies is how OpenSearch refuses an index that cannot have as many copies in each of its zones.
var unevenCopies = regexp.MustCompile(`total copies needs to be a multiple of total awareness attributes \[(\d+)\]`)

// createIndex leaves every setting that the user has not given to the cluster and its templates.
// A cluster that refuses its own default number of replicas gets one copy for each zone.
func (s *Store) createIndex(ctx context.Context, l label, given map[string]string) error {
	settings := map[string]string{"mapping.coerce": "false"}
	maps.Copy(settings, given)
	create := func() error {
		return s.change(ctx, esapi.IndicesCreateRequest{Index: s.indexName(l.ID), Body: s.definition(l, settings).reader()})
	}
	err := create()
	if uneven := unevenCopies.FindStringSubmatch(failureIn(err).cause.String()); uneven != nil && settings[replicasSetting] == "" {
		zones, _ := strconv.Atoi(uneven[1]) // it is all digits
		settings[replicasSetting] = strconv.Itoa(zones - 1)
		err = create()
	}
	switch f := failureIn(err); {
	case f.cause.has("resource_already_exists_exception"):
		return nil
	case f.status == http.StatusBadRequest:
		return fmt.Errorf("%w (check the pipeline's index_settings, and the cluster's templates)", err)
	}
	return err
}
