package deployment

import (
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudtrail"
	"github.com/aws/aws-sdk-go-v2/service/cloudtrail/types"
)

// isTrailed reports whether a logging trail records a region's writes, and those of global services if asked.
func isTrailed(ctx context.Context, config aws.Config, region string, global bool) (bool, error) {
	config.Region = region
	client := cloudtrail.NewFromConfig(config)
	reply, err := client.DescribeTrails(ctx, &cloudtrail.DescribeTrailsInput{IncludeShadowTrails: new(true)})
	if err != nil {
		return false, fmt.Errorf("looking for a trail in %s: %w", region, err)
	}
	var unread error
	for _, trail := range reply.TrailList {
		if global && !aws.ToBool(trail.IncludeGlobalServiceEvents) {
			continue
		}
		logs, err := logsWrites(ctx, client, trail)
		if logs {
			return true, nil
		} else if err != nil {
			unread = fmt.Errorf("reading the trail %s: %w", aws.ToString(trail.Name), err)
		}
	}
	return false, unread
}

func logsWrites(ctx context.Context, client *cloudtrail.Client, trail types.Trail) (bool, error) {
	atHome := func(o *cloudtrail.Options) { o.Region = aws.ToString(trail.HomeRegion) }
	status, err := client.GetTrailStatus(ctx, &cloudtrail.GetTrailStatusInput{Name: trail.TrailARN}, atHome)
	if err != nil || !aws.ToBool(status.IsLogging) {
		return false, err
	}
	if !aws.ToBool(trail.HasCustomEventSelectors) {
		return true, nil
	}
	selectors, err := client.GetEventSelectors(ctx, &cloudtrail.GetEventSelectorsInput{TrailName: trail.TrailARN}, atHome)
	if err != nil {
		return false, err
	}
	advanced := slices.ContainsFunc(selectors.AdvancedEventSelectors, advancedSelectsWrites)
	return advanced || slices.ContainsFunc(selectors.EventSelectors, basicSelectsWrites), nil
}

func basicSelectsWrites(selector types.EventSelector) bool {
	management := selector.IncludeManagementEvents == nil || *selector.IncludeManagementEvents
	return management && selector.ReadWriteType != types.ReadWriteTypeReadOnly
}

func advancedSelectsWrites(selector types.AdvancedEventSelector) bool {
	has := func(field, value string) bool {
		return slices.ContainsFunc(selector.FieldSelectors, func(s types.AdvancedFieldSelector) bool {
			return aws.ToString(s.Field) == field && slices.Equal(s.Equals, []string{value})
		})
	}
	return has("eventCategory", "Management") && !has("readOnly", "true")
}
