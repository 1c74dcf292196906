package account

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/fleetward/fleetward/shared/kops"
)

// cloud answers the reads of this package.
type cloud struct {
	vpcs         map[string]string // the Name tag, by id
	controlPlane string            // the VPC that its group is in
	groups       map[string]string // the status, by name
	calls        int
}

func (c *cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.calls++
	items, action, value := "", r.FormValue("Action"), r.FormValue("Filter.1.Value.1")
	switch action {
	case "DescribeVpcs":
		for id, name := range c.vpcs {
			if id == value || name == value {
				items += fmt.Sprintf("<item><vpcId>%s</vpcId><tagSet><item><key>Name</key><value>%s</value></item></tagSet></item>", id,
					name)
			}
		}
		items = "<vpcSet>" + items + "</vpcSet>"
	case "DescribeSubnets":
		items = "<subnetSet><item><vpcId>" + c.controlPlane + "</vpcId></item></subnetSet>"
	default:
		const member = "<member><AutoScalingGroupName>%s</AutoScalingGroupName><Status>%s</Status>" +
			"<VPCZoneIdentifier>subnet-1</VPCZoneIdentifier></member>"
		for name, status := range c.groups {
			items += fmt.Sprintf(member, name, status)
		}
		items = fmt.Sprintf("<%sResult><AutoScalingGroups>%s</AutoScalingGroups></%[1]sResult>", action, items)
	}
	_, _ = fmt.Fprintf(w, "<Response>%s</Response>", items)
}

func (c *cloud) config(t *testing.T) aws.Config {
	server := httptest.NewServer(c)
	t.Cleanup(server.Close)
	return aws.Config{Region: "us-east-1", BaseEndpoint: &server.URL, Credentials: aws.AnonymousCredentials{}}
}

func newCluster() *kops.Cluster {
	return &kops.Cluster{Name: "c", Spec: kops.Spec{Region: "us-east-1"}, Groups: []kops.InstanceGroup{
		{Name: "a", Role: kops.ControlPlane},
		{Name: "karpenter", Role: kops.Node, GroupLaunch: kops.GroupLaunch{Karpenter: true}},
		{Name: "nodes", Role: kops.Node},
		{Name: "spot", Role: kops.Node, GroupLaunch: kops.GroupLaunch{SpotinstHybrid: true}},
	}}
}

func TestWhichVPCIsTheClusters(t *testing.T) {
	type vpcs = map[string]string
	for name, row := range map[string]struct {
		vpcs                           vpcs
		remembered, controlPlane, want string
		calls                          int
	}{
		"at first sight":             {vpcs{"vpc-1": "c"}, "", "vpc-1", "vpc-1", 1},
		"as remembered":              {vpcs{"vpc-1": "c"}, "vpc-1", "vpc-1", "vpc-1", 1},
		"renamed":                    {vpcs{"vpc-1": "x"}, "vpc-1", "", "vpc-1", 2},
		"renamed, with no ledger":    {vpcs{"vpc-1": "x"}, "", "vpc-1", "vpc-1", 4},
		"its name is on another":     {vpcs{"vpc-1": "x", "vpc-2": "c"}, "vpc-1", "vpc-1", "vpc-1", 4},
		"the same, with no group":    {vpcs{"vpc-1": "x", "vpc-2": "c"}, "vpc-1", "", "vpc-1", 3},
		"the cluster has moved":      {vpcs{"vpc-1": "x", "vpc-2": "c"}, "vpc-1", "vpc-2", "vpc-2", 3},
		"it is being made anew":      {vpcs{"vpc-2": "c"}, "vpc-1", "", "vpc-2", 3},
		"two have its name":          {vpcs{"vpc-1": "c", "vpc-2": "c"}, "", "vpc-2", "vpc-2", 3},
		"deleted, or another's keys": {vpcs{"vpc-2": "x"}, "vpc-1", "", "", 3},
	} {
		account := &cloud{vpcs: row.vpcs, controlPlane: row.controlPlane}
		if row.controlPlane != "" {
			account.groups = map[string]string{"a.masters.c": ""}
		}
		site, err := Find(t.Context(), account.config(t), newCluster(), row.remembered)
		got := ""
		if err == nil {
			got = site.VPC
		}
		if got != row.want || errors.Is(err, ErrNoVPC) != (row.want == "") || account.calls != row.calls {
			t.Errorf("%s: got %q, %v, in %d calls", name, got, err, account.calls)
		}
	}
}

func TestScalingGroupsAreReadOnce(t *testing.T) {
	if got := slices.Sorted(maps.Keys(newCluster().ScalingGroups())); !slices.Equal(got, []string{"a.masters.c", "nodes.c"}) {
		t.Errorf("the spec names %v", got)
	}
	for name, row := range map[string]struct {
		groups map[string]string
		want   map[string]bool
		calls  int
	}{
		"one is going": {
			map[string]string{"a.masters.c": "", "nodes.c": "Delete in progress", "other": ""},
			map[string]bool{"a.masters.c": false, "nodes.c": true},
			1,
		},
		"one is gone, or has lost its tags": {map[string]string{"nodes.c": ""}, map[string]bool{"nodes.c": false}, 2},
	} {
		account := &cloud{groups: row.groups}
		site := &Site{Cluster: newCluster(), AWS: account.config(t)}
		if _, err := site.Groups(t.Context()); err != nil {
			t.Fatal(err)
		}
		for range 2 {
			got, err := site.ScalingGroups(t.Context())
			if err != nil || !maps.Equal(got, row.want) || account.calls != row.calls {
				t.Errorf("%s: got %v, %v, in %d calls", name, got, err, account.calls)
			}
		}
	}
}
