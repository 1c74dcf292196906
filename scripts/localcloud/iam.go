package localcloud

import (
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"
)

var iamCorrections = corrections{}

func (n *needs) ofIAM(action string) {
	name, profile := n.Params.Get("RoleName"), n.Params.Get("InstanceProfileName")
	resource, keys := Scope.IAM("role/"+name), map[string][]string{"iam:PolicyARN": n.Params["PolicyArn"], "iam:PermissionsBoundary": n.Params["PermissionsBoundary"]}
	switch {
	case n.Action == "AddRoleToInstanceProfile":
		n.add("iam:PassRole", resource, key("iam:PassedToService", "ec2.amazonaws.com"))
		fallthrough
	case profile != "":
		resource = Scope.IAM("instance-profile/" + profile)
	case name == "":
		resource = n.Params.Get("PolicyArn")
	case n.Writes() && !n.Params.Has("PermissionsBoundary"):
		if found, err := iam.NewFromConfig(n.setup).GetRole(n.ctx, &iam.GetRoleInput{RoleName: &name}); err == nil && found.Role.PermissionsBoundary != nil {
			keys["iam:PermissionsBoundary"] = []string{aws.ToString(found.Role.PermissionsBoundary.PermissionsBoundaryArn)}
		}
	}
	if n.add(action, resource, keys); strings.HasPrefix(n.Action, "Create") && n.tagged() {
		n.add(strings.Replace(action, "Create", "Tag", 1), resource, nil)
	}
}
