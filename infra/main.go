// Command infra is the CDK app: one stack for each region that fleetward.yaml has a cluster in.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/jsii-runtime-go"
	"github.com/cdklabs/cdk-nag-go/cdknag/v2"

	"github.com/fleetward/fleetward/infra/stack"
	"github.com/fleetward/fleetward/shared/cloud/aws/awsapi"
	"github.com/fleetward/fleetward/shared/cloud/aws/trigger"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/kinds"
	"github.com/fleetward/fleetward/shared/text/printable"
)

func main() {
	err := synthesize(context.Background())
	jsii.Close()
	if err != nil {
		for line := range strings.SplitSeq(awsapi.Explain(err), "\n") {
			fmt.Fprintln(os.Stderr, "Error:", printable.Line(line))
		}
		os.Exit(1)
	}
}

func synthesize(ctx context.Context) error {
	app := awscdk.NewApp(nil)
	path, _ := app.Node().TryGetContext(new("config")).(string)
	path = cmp.Or(path, os.Getenv(config.PathVariable), config.DefaultPath)
	settings, err := config.Load(path)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("there is no %s: write one (docs/configuration.md), or try -c config=examples/fleetward.yaml", path)
	} else if err != nil {
		return err
	}
	regions, err := stack.ByRegion(ctx, settings)
	if err != nil {
		return err
	}
	forwards := map[string][]string{} // by global region
	for _, region := range slices.Sorted(maps.Keys(regions)) {
		scope := newStack(app, config.StackName(region), region, "fleetward guards the cloud edge of Kubernetes clusters")
		if _, err := stack.Add(ctx, scope, regions[region]); err != nil {
			return err
		}
		hasKops := slices.ContainsFunc(regions[region].Clusters, func(c stack.Cluster) bool { return c.Spec != nil })
		if global := trigger.GlobalRegion(region); hasKops && global != "" && global != region {
			forwards[global] = append(forwards[global], region)
		}
	}
	for global, others := range forwards {
		const description = "fleetward forwards IAM and Route 53 events to the regions that it guards"
		scope := newStack(app, "fleetward-global-events-"+global, global, description)
		stack.AddForwarding(scope, kinds.All, others)
	}
	awscdk.Aspects_Of(app).Add(cdknag.NewAwsSolutionsChecks(nil), nil)
	app.Synth(nil)
	return nil
}

func newStack(app awscdk.App, name, region, description string) awscdk.Stack {
	env := &awscdk.Environment{Region: &region}
	if account := os.Getenv("CDK_DEFAULT_ACCOUNT"); account != "" {
		env.Account = &account
	}
	return awscdk.NewStack(app, &name, &awscdk.StackProps{Env: env, Description: &description})
}
