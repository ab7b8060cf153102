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
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/workflow"

	"feeder/workflows"
)

// ensureAttributes registers the search attributes that the namespace lacks, and fails unless they can then be used.
func ensureAttributes(temporal client.Client, namespace string) error {
	ctx, cancel := context.WithTimeout(context.Background(), 15*time.Second)
	defer cancel()
	// A query needs no operator's rights, which a worker may lack where someone else has registered them.
	known := func(name string) error {
		_, err := temporal.ListWorkflow(ctx, &workflowservice.ListWorkflowExecutionsRequest{PageSize: 1, Query: name + " = '/' AND WorkflowId = '/'"})
		return err
	}
	for _, name := range workflows.SearchAttributes() {
		if known(name) == nil {
			continue
		}
		_, err := temporal.OperatorService().AddSearchAttributes(ctx, &operatorservice.AddSearchAttributesRequest{
			Namespace: cmp.Or(namespace, client.DefaultNamespace), SearchAttributes: map[string]enums.IndexedValueType{name: enums.INDEXED_VALUE_TYPE_KEYWORD},
		})
		// Another worker may have been quicker.
		if err != nil && known(name) != nil {
			return errors.Join(fmt.Errorf("runs will have no search attributes (see: temporal operator search-attribute create --name %s --type Keyword)", name), err)
		}
	}
	return nil
}

// searchable tells every workflow that it may set them.
type searchable struct {
	interceptor.WorkerInterceptorBase
}

func (*searchable) InterceptWorkflow(_ workflow.Context, next interceptor.WorkflowInboundInterceptor) interceptor.WorkflowInboundInterceptor {
	return &searchableRun{interceptor.WorkflowInboundInterceptorBase{Next: next}}
}

type searchableRun struct {
	interceptor.WorkflowInboundInterceptorBase
}

func (s *searchableRun) ExecuteWorkflow(ctx workflow.Context, in *interceptor.ExecuteWorkflowInput) (any, error) {
	return s.Next.ExecuteWorkflow(workflows.Searchable(ctx), in)
}
