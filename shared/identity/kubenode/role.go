package kubenode

import (
	"cmp"
	"slices"
	"strings"

	"github.com/fleetward/fleetward/shared/cluster"
	"github.com/fleetward/fleetward/shared/identity"
)

// RoleLabel is a label that draws a role's pods, and so their credentials, to a Node.
type RoleLabel struct {
	Key, Value string
	Role       cluster.Role
}

// rolesByName leaves out the names that kOps gives no meaning, such as worker and spot-worker.
var rolesByName = map[string]cluster.Role{
	"control-plane": cluster.ControlPlane, "master": cluster.ControlPlane, "api-server": cluster.APIServer, "node": cluster.Node,
}

func roleLabelsIn(labels map[string]string) (found []RoleLabel) {
	for key, value := range labels {
		var role cluster.Role
		switch name, namesARole := strings.CutPrefix(key, "node-role.kubernetes.io/"); {
		case namesARole:
			role = rolesByName[name]
		case key == "kubernetes.io/role":
			role = rolesByName[value]
		case key == "kops.k8s.io/kops-controller-pki":
			role = cluster.ControlPlane
		}
		if role != "" {
			found = append(found, RoleLabel{key, value, role})
		}
	}
	slices.SortFunc(found, func(a, b RoleLabel) int { return cmp.Compare(a.Key, b.Key) })
	return found
}

func checkRole(c *cluster.Cluster, group cluster.InstanceGroup, node Node, r *identity.Result) {
	if group.Role == cluster.Bastion {
		r.Reject(codeBastion, "Its instance is a bastion, which runs no kubelet.")
		return
	}
	for _, label := range node.RoleLabels {
		fits := label.Role == group.Role || label.Role == cluster.APIServer && group.Role == cluster.ControlPlane
		if !fits && !c.GivesNodeLabel(group, label.Key, label.Value) {
			r.Reject(identity.CodeWrongRoleLabel, "Its label %s is for the role %s, and %s is a %s group.",
				label.Key, label.Role, group.Name, group.Role)
			return
		}
	}
}
