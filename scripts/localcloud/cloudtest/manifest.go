package cloudtest

import (
	"github.com/fleetward/fleetward/shared/kops"
	"github.com/fleetward/fleetward/shared/text/yamlfile"
)

// ParseManifest reads a cluster from the text of one file.
func ParseManifest(file string, data []byte) (*kops.Cluster, error) {
	documents, err := yamlfile.Documents(file, data)
	if err != nil {
		return nil, err
	}
	return kops.FromDocuments(file, documents)
}
