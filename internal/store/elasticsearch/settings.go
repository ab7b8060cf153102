package elasticsearch

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"strconv"

	"github.com/elastic/go-elasticsearch/v8/esapi"
)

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
