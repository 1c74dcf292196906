package config

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/fleetward/fleetward/shared/choice"
	"github.com/fleetward/fleetward/shared/yamlfile"
)

// A name ends up in paths, ARNs and IAM patterns, so it holds nothing that is special there.
var (
	clusterName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,252}$`)
	bucketURL   = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]+(/[^*?$]*)?$`)
	kmsKeyARN   = regexp.MustCompile(`^arn:[a-z-]+:kms:[a-z0-9-]+:\d{12}:key/[A-Za-z0-9-]+$`)
)

// CheckName reports why name cannot be a cluster's.
func CheckName(name string) error {
	if name == "" {
		return errors.New("missing")
	}
	if !clusterName.MatchString(name) {
		return fmt.Errorf("%.80q is not a cluster name: use letters, digits, dots and dashes", name)
	}
	return nil
}

// CheckState reports why location cannot be a state store.
func CheckState(location string) error {
	scheme, rest, isURL := strings.Cut(location, "://")
	if !isURL {
		return nil
	}
	scheme, err := choice.Pick("state store scheme", scheme, "s3", "gs", "file")
	if err == nil && scheme != "file" && !bucketURL.MatchString(rest) {
		err = fmt.Errorf("%.80q is not of the form %s://BUCKET or %[2]s://BUCKET/FOLDER", location, scheme)
	}
	return err
}

// check reports every mistake at once.
func (c *Config) check(document yamlfile.Document) error {
	if len(c.Clusters) == 0 {
		return document.Errorf("clusters", "no cluster is listed")
	}
	var mistakes []error
	listed := map[string]bool{}
	for i, cluster := range c.Clusters {
		report := func(field string, err error) {
			if err != nil {
				mistakes = append(mistakes, document.Errorf(fmt.Sprintf("clusters[%d]%s", i, field), "%w", err))
			}
		}
		cluster.check(report)
		name := strings.ToLower(cluster.Name)
		if listed[name] {
			report(".name", fmt.Errorf("%.80q is listed twice", cluster.Name))
		}
		listed[name] = true
	}
	return errors.Join(mistakes...)
}

func (c Cluster) check(report func(field string, err error)) {
	reportIf := func(wrong bool, field, message string) {
		if wrong {
			report(field, errors.New(message))
		}
	}
	sources := 0
	for _, given := range []bool{c.State != "", c.Manifest != "", c.EKS != nil} {
		if given {
			sources++
		}
	}
	report(".name", CheckName(c.Name))
	report(".state", CheckState(c.State))
	reportIf(sources != 1, "", "give exactly one of state, manifest and eks")
	reportIf(c.SSHPublicKey != "" && c.Manifest == "", ".sshPublicKey", "only goes with manifest; a state store holds its own key")
	reportIf(c.StateKey != "" && !strings.HasPrefix(strings.ToLower(c.State), "s3://"), ".stateKey", "only goes with a state store on s3://")
	reportIf(c.StateKey != "" && !kmsKeyARN.MatchString(c.StateKey), ".stateKey",
		"give the key's own ARN, arn:aws:kms:REGION:ACCOUNT:key/ID; IAM cannot grant by alias or bare id")
	reportIf(c.EKS != nil && c.EKS.Region == "", ".eks.region", "missing")
	reportIf(c.EKS != nil && len(c.Repair) > 0, ".repair", "an EKS cluster has nothing to repair")
	for i, exemption := range c.Exemptions {
		reportIf(exemption.Resource == "", fmt.Sprintf(".exemptions[%d].resource", i), "missing")
		reportIf(exemption.Until.End.IsZero(), fmt.Sprintf(".exemptions[%d].until", i), "missing: every exemption must end")
	}
}
