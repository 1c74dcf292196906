package engine

import (
	"slices"
	"strings"

	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/kops"
)

// namesake is a guarded resource that bears a given name.
type namesake struct {
	kind         config.Kind
	resourceType config.ResourceType
}

func (n namesake) isOfTemplate() bool { return n.kind == config.Template }

// roll gathers the resources that bear one name.
type roll struct {
	name  string
	found []namesake
}

func (r *roll) add(kind config.Kind, resourceType config.ResourceType, candidate string) {
	if n := (namesake{kind, resourceType}); strings.EqualFold(candidate, r.name) && !slices.Contains(r.found, n) {
		r.found = append(r.found, n)
	}
}

// namesakes returns what the spec calls by a name, in every kind. It reads no cloud
// and links no kind, so each function gives the answer that the CLI does.
func namesakes(c *kops.Cluster, name string) []namesake {
	r := roll{name: name}
	keyPair, _ := c.KeyPairName()
	r.add(config.SSHKey, config.KeyPair, keyPair)
	r.addIdentities(c)
	for groupName := range c.ScalingGroups() {
		r.add(config.Template, config.LaunchTemplate, groupName)
		r.add(config.Template, config.ScalingGroup, groupName)
	}
	r.addNetwork(c)
	r.addBastion(c)
	return r.found
}

// companions maps a resource to the one whose name it always has. People take the two for one thing.
var companions = map[config.ResourceType]config.ResourceType{
	config.InstanceProfile: config.Role,
	config.TargetGroup:     config.LoadBalancer,
	config.ScalingGroup:    config.LaunchTemplate,
}

// distinct leaves out each resource whose companion is there too.
func distinct(all []namesake) []namesake {
	return slices.DeleteFunc(slices.Clone(all), func(n namesake) bool {
		return slices.Contains(all, namesake{n.kind, companions[n.resourceType]})
	})
}
