package workers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/operatorservice/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"

	"feeder/workflows"
)

// ensureAttributes registers the search attributes that the namespace lacks, and fails unless they can then be used.
func ensureAttributes(temporal client.Client, namespace string) error {
	ctx, cancel := context.WithTimeout(context.Background(), 15*time.Second)
	defer cancel()
	// A query needs no operator's rights, which a worker may lack where someone else has registered them.
	known := func(name string) error {
		query := name + " = '/' AND WorkflowId = '/'"
		_, err := temporal.ListWorkflow(ctx, &workflowservice.ListWorkflowExecutionsRequest{PageSize: 1, Query: query})
		return err
	}
	for _, name := range workflows.SearchAttributes() {
		if known(name) == nil {
			continue
		}
		_, err := temporal.OperatorService().AddSearchAttributes(ctx, &operatorservice.AddSearchAttributesRequest{
			Namespace:        cmp.Or(namespace, client.DefaultNamespace),
			SearchAttributes: map[string]enums.IndexedValueType{name: enums.INDEXED_VALUE_TYPE_KEYWORD},
		})
		// Another worker may have been quicker.
		if err != nil && known(name) != nil {
			remedy := "temporal operator search-attribute create --name " + name + " --type Keyword"
			return errors.Join(fmt.Errorf("runs will have no search attributes (see: %s)", remedy), err)
		}
	}
	return nil
}
