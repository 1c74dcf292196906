package hybridnode

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/fleetward/fleetward/shared/cloud/aws/ekscluster"
	"github.com/fleetward/fleetward/shared/cloud/aws/permission"
	"github.com/fleetward/fleetward/shared/cloud/aws/policy"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/node"
	"github.com/fleetward/fleetward/shared/node/kube"
	"github.com/fleetward/fleetward/shared/text/printable"
)

// Group is the Kubernetes group of the functions' access entries. The manifest lets it list Nodes.
const (
	Group    = "fleetward"
	Manifest = "infra/eks/rbac.yaml"
)

// lookAgain is the wait for an update to end, a node to join, or a server to answer.
const lookAgain = time.Minute

// Kind lets the guard's loop verify hybrid Nodes.
var Kind = engine.Kind{
	Name:     config.Hybrid,
	Triggers: triggers,
	OpenEKS: func(aws aws.Config, entry config.Cluster, known engine.Known) engine.Session {
		return &session{aws: aws, entry: entry, known: known}
	},
}

// Permissions returns what it takes to verify a cluster, apart from its access entry.
func Permissions(name string, scope permission.Scope) []policy.Statement {
	return []policy.Statement{
		{Actions: []string{"eks:DescribeCluster", "eks:DescribeUpdate"}, Resources: []string{scope.ARN("eks", "cluster/"+name)}},
		permission.Describe("ssm:DescribeInstanceInformation"),
	}
}

type session struct {
	aws   aws.Config
	entry config.Cluster
	known engine.Known
}

func (*session) Apply(context.Context, plan.Change) error { return errors.ErrUnsupported }

func (s *session) Survey(ctx context.Context) (plan.Survey, error) {
	survey := plan.Survey{Partial: true, Again: map[string]time.Time{}}
	if len(s.known.Hints) > 0 && !slices.ContainsFunc(s.known.Hints, s.mayConcern) {
		return survey, nil
	}
	c, err := ekscluster.Describe(ctx, s.aws, s.entry.EKS.Region, s.entry.Name)
	if err != nil {
		return survey, err
	}
	if s.awaitsUpdate(ctx, c) {
		survey.Again[""] = s.known.Now.Add(lookAgain)
	}
	listing, err := c.Nodes(ctx, func(int) {})
	if f, lasting := shutOut(c, listing, err); lasting {
		if survey.Findings = []finding.Finding{f}; slices.ContainsFunc(s.known.Hints, func(h engine.Hint) bool { return !h.Repeated }) {
			survey.Again[""] = s.known.Now.Add(lookAgain) // Once; then the sweeps see when it is over.
		}
		return survey, nil
	} else if err != nil {
		return survey, err
	}
	s.take(&survey, Verify(ctx, c, s.entry.EKS.NodeRoles, listing, s.known.Now))
	return survey, nil
}

// mayConcern is false for the update of another cluster.
func (s *session) mayConcern(hint engine.Hint) bool {
	return hint.Service != "eks" || slices.Contains(hint.Names, s.entry.Name) || !slices.ContainsFunc(hint.Names, func(name string) bool { return !updateID.MatchString(name) })
}

var updateID = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

// awaitsUpdate reports whether an event is about an update of this cluster that has not ended.
func (s *session) awaitsUpdate(ctx context.Context, c *ekscluster.Cluster) bool {
	return slices.ContainsFunc(s.known.Hints, func(hint engine.Hint) bool {
		return hint.Service == "eks" && (c.Updating || slices.Contains(hint.Names, c.Name) &&
			slices.ContainsFunc(hint.Names, func(name string) bool { return updateID.MatchString(name) && c.IsUnderWay(ctx, name) }))
	})
}

// shutOut returns the finding for an API server that will give no list until someone acts.
func shutOut(c *ekscluster.Cluster, listing kube.Listing, err error) (finding.Finding, bool) {
	f := finding.Finding{Subject: clusterResource(c).Part("API server"), Severity: finding.High, SpecField: "eks in fleetward.yaml"}
	switch {
	case errors.Is(err, kube.ErrForbidden):
		f.Summary = "The API server forbids fleetward to list Nodes, so none is verified. Apply the RBAC manifest."
		f.Remedy = listing.Kubectl("apply", "-f", Manifest)
	case errors.Is(err, kube.ErrSignIn):
		f.Summary = "The API server does not know fleetward's role, so no Node is verified. It needs the access entry that the stack makes."
		f.Remedy = printable.Command("aws", "eks", "list-access-entries", "--region", c.Region, "--cluster-name", c.Name)
	case errors.Is(err, kube.ErrUnreachable):
		f.Summary = "The API server is unreachable, so no Node is verified. For a private or restricted endpoint, set eks.subnets and eks.securityGroups, let the cluster admit them, and deploy again."
		f.Remedy = printable.Command("aws", "eks", "describe-cluster", "--region", c.Region, "--name", c.Name, "--query", "cluster.resourcesVpcConfig")
	default:
		return f, false
	}
	f.Reason, f.Before = err.Error(), finding.State{"problem": f.Summary}
	return f, true
}

// take turns verdicts into findings, and says which of the open ones they speak for.
func (s *session) take(survey *plan.Survey, verdicts Verdicts) {
	survey.Findings, survey.Incomplete = slices.Concat(verdicts.Findings, verdicts.Warnings), verdicts.Err
	judged := map[string]node.Verdict{}
	for _, r := range verdicts.Results {
		if judged[r.ID] = r.Verdict; r.Verdict == node.Rejected {
			f := r.Finding(nodeType)
			f.SpecField = specField
			survey.Findings = append(survey.Findings, f)
		}
	}
	for subject := range s.known.Open {
		_, isNode := judged[subject.Name]
		needsSSM := subject.Type == registrationType && !isNode
		if judged[subject.Name] != node.Unknown && (verdicts.Err == nil || !needsSSM) {
			survey.Covered = append(survey.Covered, subject.Resource)
		}
	}
	// No event announces a join, so a registration is followed until its Node has a verdict.
	for _, hint := range s.known.Hints {
		for _, name := range hint.Names {
			pending := judged[name] == "" || judged[name] == node.Unknown
			if hint.Event.Name == "RegisterManagedInstance" && pending && s.known.Now.Sub(hint.Event.Time) < node.Youth {
				survey.Again[name] = s.known.Now.Add(lookAgain)
			}
		}
	}
}
