package kops

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/fleetward/fleetward/shared/text/publickey"
	"github.com/fleetward/fleetward/shared/text/yamlfile"
)

// FromDocuments reads a manifest as `kops get all -o yaml` prints it: one Cluster, its InstanceGroups, and perhaps an SSHCredential.
// The documents may come from several files. The name stands for them all in errors.
func FromDocuments(name string, documents []yamlfile.Document) (*Cluster, error) {
	type claim struct{ file, owner string }
	var c Cluster
	var claims []claim
	var credentials []yamlfile.Document
	for _, document := range documents {
		if addon, err := isAddon(document); err != nil {
			return nil, err
		} else if addon {
			continue
		}
		h, err := readHeader(document, kindCluster, kindInstanceGroup, kindSSHCredential)
		if err != nil {
			return nil, err
		}
		claims = append(claims, claim{document.File, h.Metadata.Labels[clusterLabel]})
		switch h.Kind {
		case kindCluster:
			if c.Name != "" {
				return nil, fmt.Errorf("%s: a second Cluster, after %s; a manifest may not hold more than one Cluster", document.File, c.Name)
			}
			c.Name, c.Spec, err = ParseSpec(document)
		case kindInstanceGroup:
			var group InstanceGroup
			group, err = ParseInstanceGroup(document)
			c.Groups = append(c.Groups, group)
		case kindSSHCredential:
			credentials = append(credentials, document)
		}
		if err != nil {
			return nil, err
		}
	}
	if c.Name == "" {
		return nil, fmt.Errorf("%s: holds no Cluster; make it with `kops get all -o yaml`", name)
	}
	for _, claim := range claims {
		if claim.owner != "" && !strings.EqualFold(claim.owner, c.Name) {
			return nil, fmt.Errorf("%s: an object's label %s is %.80q, but the Cluster is %s", claim.file, clusterLabel, claim.owner, c.Name)
		}
	}
	for _, document := range credentials {
		if err := c.readCredential(document); err != nil {
			return nil, err
		}
	}
	if err := c.CheckGroups(); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	c.TakeDefaultBalancer()
	return &c, nil
}

// isAddon reports whether a document is a Kubernetes object that only travels with the cluster.
func isAddon(document yamlfile.Document) (bool, error) {
	var h struct {
		APIVersion string `yaml:"apiVersion"`
		Kind       string `yaml:"kind"`
	}
	err := document.Decode(&h)
	ours := slices.ContainsFunc([]string{kindInstanceGroup, kindSSHCredential}, func(kind string) bool { return strings.EqualFold(kind, h.Kind) })
	return !ours && h.Kind != "" && h.APIVersion != "" && !strings.HasPrefix(strings.ToLower(h.APIVersion), "kops"), err
}

func (c *Cluster) readCredential(document yamlfile.Document) error {
	var body struct {
		Spec struct {
			PublicKey string `yaml:"publicKey"`
		} `yaml:"spec"`
	}
	if err := document.Decode(&body); err != nil {
		return err
	}
	if err := c.AddPublicKey([]byte(body.Spec.PublicKey)); err != nil {
		return document.Errorf("spec.publicKey of the SSHCredential", "%w", err)
	}
	return nil
}

// UsesPublicKey reports whether a public key would matter: for a key pair in EC2, or for metadata on Google Cloud.
func (c *Cluster) UsesPublicKey() bool {
	return c.Provider == GCE || c.Provider == AWS && (c.SSHKeyName == nil || *c.SSHKeyName != "")
}

// AddPublicKey gives the cluster the key in file, while the cluster is being put together.
func (c *Cluster) AddPublicKey(file []byte) error {
	if c.Provider == GCE {
		file = firstOfSeveralKeys(file)
	}
	key, err := publickey.Parse(file)
	switch {
	case err != nil:
		return err
	case !c.UsesPublicKey():
		return nil
	case c.Provider == GCE:
		c.PublicKeys = append(c.PublicKeys, key)
		return nil
	case c.PublicKey != nil && !c.PublicKey.Equal(key):
		return fmt.Errorf("a second public key (%s, after %s): a cluster on AWS has one", key, c.PublicKey)
	}
	c.PublicKey = key
	return key.CheckImportable()
}

// firstOfSeveralKeys cuts a list of keys to its first. kOps puts the user's name before that one alone, so no other lets anyone in.
func firstOfSeveralKeys(file []byte) []byte {
	first, _, _ := strings.Cut(strings.TrimSpace(string(file)), "\n")
	if _, err := publickey.ParseLine(first); err != nil || publickey.LooksPrivate(string(file)) {
		return file
	}
	return []byte(first)
}

// CheckGroups sorts the instance groups, and checks them as a whole.
func (c *Cluster) CheckGroups() error {
	if len(c.Groups) == 0 {
		return errors.New("the cluster has no InstanceGroup; is something missing or cut off?")
	}
	slices.SortFunc(c.Groups, func(a, b InstanceGroup) int { return cmp.Compare(a.Name, b.Name) })
	for i := 1; i < len(c.Groups); i++ {
		if c.Groups[i].Name == c.Groups[i-1].Name {
			return fmt.Errorf("InstanceGroup %s is given twice", c.Groups[i].Name)
		}
	}
	return c.checkIAM()
}
