package localcloud

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"
)

var instanceCorrections = corrections{
	"autoscaling:DetachInstances":           recordDetaching,
	"autoscaling:DescribeScalingActivities": listActivities,
	"ec2:DescribeInstances":                 backdateLaunches,
}

// Age makes an instance look as if it had been launched that long ago.
func (c *Cloud) Age(id string, age time.Duration) { c.launches.Store(id, time.Now().Add(-age)) }

func backdateLaunches(e *exchange) (reply, error) {
	answer, err := e.send()
	for id, launched := range e.launches.Range {
		at := strings.Index(string(answer.body), fmt.Sprintf("<instanceId>%s<", id))
		if at < 0 {
			continue
		}
		found := nearestLaunchTime(answer.body, at)
		answer.body = fmt.Appendf(nil, "%s<launchTime>%s</launchTime>%s", answer.body[:found[0]], launched.(time.Time).UTC().Format(time.RFC3339), answer.body[found[1]:])
	}
	return answer, err
}

var launchTime = regexp.MustCompile(`<launchTime>[^<]*</launchTime>`)

// nearestLaunchTime finds the launch time of the instance whose id is at that offset, which it follows.
func nearestLaunchTime(body []byte, at int) []int {
	found := launchTime.FindIndex(body[at:])
	return []int{at + found[0], at + found[1]}
}

// recordDetaching and listActivities: moto keeps no scaling activities.
func recordDetaching(e *exchange) (reply, error) {
	answer, err := e.send()
	for key := range e.Params {
		if strings.HasPrefix(key, "InstanceIds.") && answer.ok() {
			e.detached.Store(e.Params.Get(key), e.Params.Get("AutoScalingGroupName"))
		}
	}
	return answer, err
}

func listActivities(e *exchange) (reply, error) {
	body := []byte("<DescribeScalingActivitiesResponse><DescribeScalingActivitiesResult><Activities>")
	for id, group := range e.detached.Range {
		if group == e.Params.Get("AutoScalingGroupName") {
			body = fmt.Appendf(body, "<member><Description>Detaching EC2 instance: %s</Description><StatusCode>Successful</StatusCode></member>", id)
		}
	}
	body = append(body, "</Activities></DescribeScalingActivitiesResult></DescribeScalingActivitiesResponse>"...)
	return reply{status: http.StatusOK, header: http.Header{"Content-Type": {"text/xml"}}, body: body}, nil
}
