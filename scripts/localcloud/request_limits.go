package localcloud

import (
	"fmt"
	"regexp"
)

var (
	filterValueParam = regexp.MustCompile(`^Filter\.\d+\.Value\.\d+$`)
	instanceIDParam  = regexp.MustCompile(`^InstanceIds\.member\.\d+$`)
)

// requestLimits are the most values that AWS takes in one call, by service:Action or service:*. moto takes any number.
var requestLimits = map[string]struct {
	param *regexp.Regexp
	most  int
	code  string
}{
	"ec2:*": {filterValueParam, 200, "FilterLimitExceeded"},
	"autoscaling:DescribeAutoScalingInstances": {instanceIDParam, 50, "ValidationError"},
	"autoscaling:DetachInstances":              {instanceIDParam, 20, "ValidationError"},
	"autoscaling:EnterStandby":                 {instanceIDParam, 20, "ValidationError"},
}

// overLimit returns AWS's refusal of a call that holds too many values.
func overLimit(call Call) (reply, bool) {
	for _, key := range []string{call.String(), call.Service + ":*"} {
		if limit, limited := requestLimits[key]; limited && countParams(call, limit.param) > limit.most {
			return refuse(call, 0, limit.code, fmt.Sprintf("One call may hold at most %d such values.", limit.most)), true
		}
	}
	return reply{}, false
}

func countParams(call Call, pattern *regexp.Regexp) (count int) {
	for key := range call.Params {
		if pattern.MatchString(key) {
			count++
		}
	}
	return count
}
