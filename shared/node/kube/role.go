package kube

import (
	"cmp"
	"slices"
	"strings"

	"github.com/fleetward/fleetward/shared/kops"
	"github.com/fleetward/fleetward/shared/node"
)

// RoleLabel is a label that draws a role's pods, and so their credentials, to a Node.
type RoleLabel struct {
	Key, Value string
	Role       kops.Role
}

// rolesByName leaves out the names that kOps gives no meaning, such as worker and spot-worker.
var rolesByName = map[string]kops.Role{
	"control-plane": kops.ControlPlane, "master": kops.ControlPlane, "api-server": kops.APIServer, "node": kops.Node,
}

func roleLabelsIn(labels map[string]string) (found []RoleLabel) {
	for key, value := range labels {
		var role kops.Role
		switch name, namesARole := strings.CutPrefix(key, "node-role.kubernetes.io/"); {
		case namesARole:
			role = rolesByName[name]
		case key == "kubernetes.io/role":
			role = rolesByName[value]
		case key == "kops.k8s.io/kops-controller-pki":
			role = kops.ControlPlane
		}
		if role != "" {
			found = append(found, RoleLabel{key, value, role})
		}
	}
	slices.SortFunc(found, func(a, b RoleLabel) int { return cmp.Compare(a.Key, b.Key) })
	return found
}

func checkRole(c *kops.Cluster, group kops.InstanceGroup, kubeNode Node, r *node.Result) {
	if group.Role == kops.Bastion {
		r.Reject(codeBastion, "Its instance is a bastion, which runs no kubelet.")
		return
	}
	for _, label := range kubeNode.RoleLabels {
		fits := label.Role == group.Role || label.Role == kops.APIServer && group.Role == kops.ControlPlane
		if !fits && !c.GivesNodeLabel(group, label.Key, label.Value) {
			r.Reject(node.CodeWrongRoleLabel, "Its label %s is for the role %s, and %s is a %s group.",
				label.Key, label.Role, group.Name, group.Role)
			return
		}
	}
}
