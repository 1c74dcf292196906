package sshkey

import (
	"github.com/fleetward/fleetward/shared/cluster"
	"github.com/fleetward/fleetward/shared/desired"
)

func export(c *cluster.Cluster, r *desired.Resources) error {
	switch want := desire(c); {
	case want.name == "":
		r.Notes = append(r.Notes, noKeyNote(c))
	case want.key == nil:
		r.KeyPairs = append(r.KeyPairs, desired.KeyPair{Name: want.name, Existing: true})
	default:
		r.KeyPairs = append(r.KeyPairs, desired.KeyPair{Name: want.name, PublicKey: want.key.Authorized(), Tags: c.OwnedTags(c.Name)})
	}
	return nil
}
