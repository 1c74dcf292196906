package sshkey

import (
	"github.com/fleetward/fleetward/shared/export/desired"
	"github.com/fleetward/fleetward/shared/kops"
)

func export(c *kops.Cluster, r *desired.Resources) error {
	switch want := desire(c); {
	case want.name == "":
		r.Notes = append(r.Notes, noKeyNote(c))
	case want.key == nil:
		r.KeyPairs = append(r.KeyPairs, desired.KeyPair{Name: want.name, Existing: true})
	default:
		r.KeyPairs = append(r.KeyPairs, desired.KeyPair{
			Name:      want.name,
			Keep:      !want.derived,
			PublicKey: want.key.Authorized(),
			Tags:      c.OwnedTags(c.Name),
		})
		if !want.derived {
			r.Notes = append(r.Notes, "The spec names the key pair and holds its key, so it is defined, and kept from deletion: "+
				"others may share it. If it exists, import it first.")
		}
	}
	return nil
}
