package cluster

// KeyPairName returns the name of the cluster's EC2 key pair, or "" if it has
// none. The name is derived when kOps chose it, and not the user.
func (c *Cluster) KeyPairName() (name string, derived bool) {
	switch {
	case c.SSHKeyName != nil:
		return *c.SSHKeyName, false
	case c.PublicKey != nil:
		return c.DerivedKeyPairName(c.PublicKey.MD5()), true
	default:
		return "", false
	}
}

// DerivedKeyPairName is the name that kOps gives the key with that fingerprint.
func (c *Cluster) DerivedKeyPairName(md5 string) string {
	return "kubernetes." + c.Name + "-" + md5
}
