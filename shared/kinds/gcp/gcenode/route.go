package gcenode

import (
	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/kops"
	"github.com/fleetward/fleetward/shared/node"
)

func projectPath(project string) string { return "projects/" + project }

// concernsEveryCluster leaves it to each session to drop another project's entries. A function is deployed for one
// project, any instance there may claim any of its clusters, and a cold one has no index to route by.
func concernsEveryCluster(_, _ string) bool { return true }

// narrowestName returns the path of the resource that a hint is about, else that of its project, else "".
func narrowestName(hint engine.Hint) (narrowest string) {
	for _, name := range hint.Names {
		if len(name) > len(narrowest) {
			narrowest = name
		}
	}
	return narrowest
}

func instanceIn(hint engine.Hint) (node.Ref, bool) {
	found, named := ParseResource(narrowestName(hint), "instances")
	return node.Ref{Provider: kops.GCE, Project: found.Project, Zone: found.Zone, Name: found.Name}, named && found.Zone != ""
}

func groupIn(hint engine.Hint) (Resource, bool) {
	found, named := ParseResource(narrowestName(hint), "instanceGroupManagers")
	return found, named && found.Zone+found.Region != ""
}
