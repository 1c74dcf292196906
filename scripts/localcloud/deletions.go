package localcloud

import (
	"bytes"
	"net/http"
)

// deletionCorrections are what kops delete cluster needs.
var deletionCorrections = corrections{
	"autoscaling:DeleteAutoScalingGroup": ignoreDeletedTargetGroups,
	"ec2:DeleteDhcpOptions":              outliveTheVPC,
	"ec2:DeleteSubnet":                   leaveRouteTables,
}

// ignoreDeletedTargetGroups: moto cannot delete a group whose target group has gone.
func ignoreDeletedTargetGroups(e *exchange) (reply, error) {
	answer, err := e.send()
	if err != nil || element(answer.body, "Code") != "TargetGroupNotFound" {
		return answer, err
	}
	name := e.Params.Get("AutoScalingGroupName")
	var group struct {
		Targets []string `xml:"DescribeAutoScalingGroupsResult>AutoScalingGroups>member>TargetGroupARNs>member"`
	}
	if err := e.askFor(&group, "DescribeAutoScalingGroups", "AutoScalingGroupNames.member.1", name); err != nil {
		return answer, err
	}
	for _, arn := range group.Targets {
		// moto refuses this too, but only after it has detached the target group.
		if _, err := e.ask("DetachLoadBalancerTargetGroups", "AutoScalingGroupName", name, "TargetGroupARNs.member.1", arn); err != nil {
			return answer, err
		}
	}
	return e.send()
}

// outliveTheVPC: moto deletes a VPC's DHCP options with it, where EC2 leaves them to be deleted.
func outliveTheVPC(e *exchange) (reply, error) {
	answer, err := e.send()
	if bytes.Contains(answer.body, []byte(".NotFound<")) {
		answer.status = http.StatusOK
		answer.body = []byte("<DeleteDhcpOptionsResponse><return>true</return></DeleteDhcpOptionsResponse>")
	}
	return answer, err
}

// leaveRouteTables: in moto, a deleted subnet stays associated with its route table, which then cannot be deleted.
func leaveRouteTables(e *exchange) (reply, error) {
	var tables struct {
		Associations []struct {
			ID     string `xml:"routeTableAssociationId"`
			Subnet string `xml:"subnetId"`
		} `xml:"routeTableSet>item>associationSet>item"`
	}
	if err := e.askFor(&tables, "DescribeRouteTables"); err != nil {
		return reply{}, err
	}
	for _, association := range tables.Associations {
		if association.Subnet != e.Params.Get("SubnetId") {
			continue
		}
		if _, err := e.ask("DisassociateRouteTable", "AssociationId", association.ID); err != nil {
			return reply{}, err
		}
	}
	return e.send()
}
