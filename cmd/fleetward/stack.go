package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"

	"github.com/fleetward/fleetward/shared/awsapi"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/ledger"
)

// stackFinder finds the ledger of the stack in each region, once.
type stackFinder struct {
	console *console
	mu      sync.Mutex
	found   map[string]*ledger.Ledger
}

// ledger returns nil, and says so, where there is no stack or the caller may not look for one.
func (f *stackFinder) ledger(ctx context.Context, region aws.Config) (*ledger.Ledger, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if found, asked := f.found[region.Region]; asked {
		return found, nil
	}
	table, whyNot, err := findTable(ctx, region)
	if err != nil {
		return nil, err
	}
	if f.found == nil {
		f.found = map[string]*ledger.Ledger{}
	}
	f.found[region.Region] = nil
	if table == "" {
		f.console.progress("Taking no lease: %s.", whyNot)
	} else {
		f.found[region.Region] = ledger.New(region, table, time.Now)
	}
	return f.found[region.Region], nil
}

func findTable(ctx context.Context, region aws.Config) (table, whyNot string, err error) {
	if table := os.Getenv(config.TableVariable); table != "" {
		return table, "", nil
	}
	none := "no fleetward stack is deployed in " + region.Region
	reply, err := cloudformation.NewFromConfig(region).DescribeStacks(ctx,
		&cloudformation.DescribeStacksInput{StackName: new(config.StackName(region.Region))})
	switch {
	case awsapi.HasCode(err, "ValidationError") && strings.Contains(err.Error(), "does not exist"):
		return "", none, nil
	case awsapi.IsDenied(err):
		return "", "these credentials may not look for a deployed stack (cloudformation:DescribeStacks)", nil
	case err != nil:
		return "", "", fmt.Errorf("looking for a deployed stack: %w", err)
	}
	for _, stack := range reply.Stacks {
		for _, output := range stack.Outputs {
			if aws.ToString(output.OutputKey) == config.TableOutput {
				return aws.ToString(output.OutputValue), "", nil
			}
		}
	}
	return "", none, nil
}
