package cluster

import (
	"path"
	"slices"
	"strings"

	"github.com/fleetward/fleetward/shared/yamlfile"
)

// The metadata and labels that kOps gives instances and templates on Google Cloud.
const (
	ClusterMetadata = "cluster-name"
	GroupMetadata   = "kops-k8s-io-instance-group-name"
	ClusterLabel    = "k8s-io-cluster-name"

	// MIGsAnnotation lists, on an InstanceGroup, the managed instance groups that kOps did not name.
	MIGsAnnotation = "fleetward/migs"
)

// GCESpec is what the Cluster says about Google Cloud alone.
type GCESpec struct{}

func (*GCESpec) read(yamlfile.Document) error { return nil }

// GroupGCE is what an InstanceGroup says about Google Cloud alone.
type GroupGCE struct {
	// MIGs are the names in MIGsAnnotation.
	MIGs []string
}

func (g *GroupGCE) read(document yamlfile.Document) error {
	var h header
	err := document.Decode(&h)
	g.MIGs = splitList(h.Metadata.Annotations[MIGsAnnotation])
	return err
}

const longestGCEName = 63

// fit cuts a name only if it is too long.
func fit(name string, length int) string {
	if len(name) > length {
		return cut(name, length)
	}
	return name
}

// DashedName is the cluster's name as Google Cloud can hold it.
func (c *Cluster) DashedName() string { return strings.ReplaceAll(c.Name, ".", "-") }

// suffixed appends the cluster's name, cut so that the whole fits.
func (c *Cluster) suffixed(prefix string, length int) string {
	const shortestCut = 7
	return prefix + "-" + fit(c.DashedName(), max(length-len(prefix)-1, shortestCut))
}

// MIGName returns the name that kOps gives an instance group's managed instance group in a zone.
func (c *Cluster) MIGName(group InstanceGroup, zone string) string {
	name := zone[strings.LastIndex(zone, "-")+1:] + "-" + group.Name + "-" + c.Name
	return fit(strings.ReplaceAll(name, ".", "-"), longestGCEName)
}

// ServiceAccount returns the address of the account that kOps makes for a role.
func (c *Cluster) ServiceAccount(role Role, project string) string {
	const longest = 30
	prefix := map[Role]string{ControlPlane: "control-plane", APIServer: "control-plane", Node: "node", Bastion: "bastion"}[role]
	return c.suffixed(prefix, longest) + "@" + project + ".iam.gserviceaccount.com"
}

// SubnetName returns a subnet's name on Google Cloud.
func (c *Cluster) SubnetName(subnet Subnet) string {
	if subnet.ID != "" {
		return path.Base(subnet.ID)
	}
	return c.suffixed(subnet.Name, longestGCEName)
}

// NetworkProject returns the host project of a shared VPC, or "" where the network is the cluster's project's.
func (c *Cluster) NetworkProject() string {
	if project, _, shared := strings.Cut(c.NetworkID, "/"); shared {
		return project
	}
	return ""
}

func splitList(text string) []string {
	return slices.Collect(strings.FieldsFuncSeq(strings.ToLower(text), func(r rune) bool { return r == ',' || r == ' ' || r == '\n' }))
}
