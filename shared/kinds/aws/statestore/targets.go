package statestore

import (
	"slices"
	"strings"

	"github.com/fleetward/fleetward/shared/cloud/aws/policy"
	"github.com/fleetward/fleetward/shared/kops"
)

// access is something that can be done to the state store. Pins store its text.
type access string

const (
	readKeys access = "read its keys or secrets"
	write    access = "write it"
	readSpec access = "read its spec"
	list     access = "list it"
)

var (
	reads  = strings.Fields("s3:GetObject s3:GetObjectVersion s3:GetObjectVersionForReplication")
	writes = strings.Fields("s3:PutObject s3:PutObjectAcl s3:PutObjectVersionAcl s3:DeleteObject s3:DeleteObjectVersion s3:ReplicateObject")
	// controls are the actions on the bucket by which someone can give themselves the rest.
	controls = strings.Fields("s3:PutBucketPolicy s3:PutBucketAcl s3:PutReplicationConfiguration")
)

// Files that such folders hold. A pattern is tried on these, so that one for */openid/v1/jwks does not count as reaching every folder.
var (
	specFiles   = []string{"config", "cluster-completed.spec", "instancegroup/nodes", "igconfig/node/nodes/nodeupconfig.yaml"}
	bootFiles   = []string{"addons/bootstrap-channel.yaml", "manifests/etcd/main.yaml"}
	keyFiles    = []string{"kubernetes-ca/keyset.yaml", "service-account/keyset.yaml", "etcd-clients-ca/keyset.yaml", "kubernetes-ca/1.key"}
	secretFiles = []string{"admin", "dockerconfig", "encryptionconfig"}
	backupFiles = []string{"etcd.backup.gz", "main/2000-01-01T00:00:00Z-000001/etcd.backup.gz"}
)

// target is what gives some access: any of the actions on any of the resources.
type target struct {
	access             access
	actions, resources []string
}

// targetsIn returns those of one bucket. The statements add the files that they name themselves.
func targetsIn(c *kops.Cluster, url string, statements []policy.Statement) []target {
	named := func(folder string, files []string) (arns []string) {
		for _, file := range files {
			if strings.HasPrefix(folder+"/", url+"/") {
				arns = append(arns, arnOf(c, folder+"/"+file))
			}
		}
		return arns
	}
	anyIn := func(folder string, files []string) []string {
		return named(folder, slices.Concat(files, patternsInside(arnOf(c, folder+"/"), statements)))
	}
	s, bucket := c.Stores(), []string{arnOf(c, url)}
	secret := slices.Concat(anyIn(s.Keys+"/private", keyFiles), anyIn(s.Secrets, secretFiles))
	for _, folder := range s.Backups {
		secret = append(secret, anyIn(folder, backupFiles)...)
	}
	trusted := slices.Concat(secret, anyIn(s.Config, slices.Concat(specFiles, bootFiles)), anyIn(s.Entry, specFiles), anyIn(s.Keys, nil))
	return []target{
		{readKeys, reads, secret},
		{write, writes, trusted},
		{write, controls, bucket},
		{readSpec, reads, slices.Concat(named(s.Config, slices.Concat(specFiles, bootFiles)), named(s.Entry, specFiles))},
		{list, []string{"s3:ListBucket", "s3:ListBucketVersions"}, bucket},
	}
}

// patternsInside returns the rest of each resource that spells its way into the folder.
func patternsInside(folder string, statements []policy.Statement) (rests []string) {
	for _, s := range statements {
		for _, pattern := range s.Resources {
			for i, char := range pattern {
				if char == '/' && i > 0 && pattern[i-1] != '*' && policy.Matches(pattern[:i+1], folder) {
					rests = append(rests, pattern[i+1:])
				}
			}
		}
	}
	return rests
}
