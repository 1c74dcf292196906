package identity

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/fleetward/fleetward/shared/cluster"
)

// Ref names an instance.
type Ref struct {
	Provider cluster.Provider
	Zone     string // empty where it was not given
	Name     string // on AWS, the instance's id
}

var awsRef = regexp.MustCompile(`^(?:aws:///?(?:([a-z0-9-]+)?/)?)?(i-(?:[0-9a-f]{8}|[0-9a-f]{17}))$`)

// ParseRef reads an instance id or a Kubernetes provider id.
func ParseRef(text string) (Ref, error) {
	if match := awsRef.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text))); match != nil {
		return Ref{Provider: cluster.AWS, Zone: match[1], Name: match[2]}, nil
	}
	return Ref{}, fmt.Errorf("%.120q names no instance: give i-0123456789abcdef0 or aws:///ZONE/i-0123456789abcdef0", text)
}

// Instance returns what a Result calls the instance.
func (r Ref) Instance() string { return r.Name }
