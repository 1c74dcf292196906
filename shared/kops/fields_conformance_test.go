//go:build conformance

package kops_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
)

type schema struct {
	Properties map[string]*schema
	Items      *schema
}

// specSchema returns the fields that the installed kOps has, from the source that it was built from.
func specSchema(t *testing.T, kind string) *schema {
	version := Must(exec.CommandContext(t.Context(), Tool(t, "kops"), "version", "--short").Output())(t)
	modules := Must(exec.CommandContext(t.Context(), "go", "env", "GOMODCACHE").Output())(t)
	source := filepath.Join(strings.TrimSpace(string(modules)), "k8s.io", "kops@v"+strings.TrimSpace(string(version)))
	var definition struct {
		Spec struct {
			Versions []struct {
				Schema struct {
					Root schema `yaml:"openAPIV3Schema"`
				}
			}
		}
	}
	Check(t, yaml.Unmarshal(Must(os.ReadFile(filepath.Join(source, "k8s", "crds", "kops.k8s.io_"+kind+".yaml")))(t), &definition))
	return definition.Spec.Versions[0].Schema.Root.Properties["spec"]
}

// Of these, which configure a program, the lists name only the fields that matter.
var partlyListed = []string{"karpenter", "kubeAPIServer", "kubelet", "masterKubelet"}

func TestTheListsHoldEveryFieldOfRealKops(t *testing.T) {
	for _, object := range objects {
		var listed []string
		for _, field := range object.read {
			listed = append(listed, field.path)
		}
		for _, fields := range object.unread {
			listed = append(listed, strings.Fields(fields.paths)...)
		}

		var check func(path string, s *schema)
		check = func(path string, s *schema) {
			listsInner := slices.ContainsFunc(listed, func(other string) bool { return strings.HasPrefix(other, path+".") })
			switch {
			case slices.Contains(listed, path) || slices.Contains(partlyListed, path):
			case !listsInner:
				t.Errorf("%s have spec.%s: read it, or list why it is left", object.kind, path)
			case s.Items != nil:
				check(path+".0", s.Items)
			default:
				for name, inner := range s.Properties {
					check(path+"."+name, inner)
				}
			}
		}
		for name, field := range specSchema(t, object.kind).Properties {
			check(name, field)
		}
	}
}
