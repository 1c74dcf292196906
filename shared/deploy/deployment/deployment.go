// Package deployment finds a deployed stack by its outputs, and operates it.
package deployment

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"

	"github.com/fleetward/fleetward/shared/cloud/aws/awsapi"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/deploy/settings"
	"github.com/fleetward/fleetward/shared/ledger"
	"github.com/fleetward/fleetward/shared/ledger/dynamo"
)

// Why there is no stack to work with.
var (
	ErrNone   = errors.New("no fleetward stack is deployed")
	ErrDenied = errors.New("these credentials may not look for a deployed stack (cloudformation:DescribeStacks)")
)

// The names of a stack's outputs. The last three are numbered.
const (
	TableOutput      = "LedgerTable"
	TopicOutput      = "FindingsTopic"
	RemediateOutput  = "RemediateFunction"
	QuarantineOutput = "QuarantineFunction"
	EmailTopicOutput = "EmailTopic"
	sinksOutput      = "Sinks"
	versionOutput    = "Version"
	settingsOutput   = "Settings"
	clusterOutput    = "GuardedCluster"
	queueOutput      = "EventQueue"
)

// Stack is what a stack's outputs say. Where FLEETWARD_TABLE stands in for one, that is only the table.
type Stack struct {
	AWS aws.Config // set to its region
	// Account is zero where the configuration names none.
	Account      config.Account
	Table, Topic string
	// Remediate and Quarantine are the functions that people invoke.
	Remediate, Quarantine string
	Guards                []config.Guard
	Queues                []Queue
	// EmailTopic is where people's addresses are subscribed. Sinks holds the ids of the entries of notify.
	EmailTopic string
	Sinks      []string
	// Settings sums up the file that it was made from. It is nil, and Version empty, for a stack too old to tell.
	Settings *settings.Summary
	// Version is set by Find. Outputs gives this program's.
	Version string
}

// Queue is a function's queue, and its dead letters.
type Queue struct {
	Kind         config.Kind
	URL, DeadURL string
}

// Outputs returns the outputs by which Find will know the stack.
func (s *Stack) Outputs() map[string]string {
	outputs := map[string]string{TableOutput: s.Table, TopicOutput: s.Topic, RemediateOutput: s.Remediate}
	outputs[versionOutput] = config.Version
	for name, value := range map[string]string{
		QuarantineOutput: s.Quarantine, EmailTopicOutput: s.EmailTopic, sinksOutput: strings.Join(s.Sinks, " "),
	} {
		if value != "" { // An output cannot be empty.
			outputs[name] = value
		}
	}
	if s.Settings != nil {
		const longestOutput = 1000
		text, _ := json.Marshal(s.Settings) // It holds only strings, all in ASCII.
		for i, part := range slices.Collect(slices.Chunk(text, longestOutput)) {
			outputs[fmt.Sprintf("%s%03d", settingsOutput, i)] = string(part)
		}
	}
	clusters := s.Clusters()
	for _, g := range s.Guards {
		name := fmt.Sprintf("%s%03d", clusterOutput, slices.Index(clusters, g.Cluster))
		outputs[name] = fmt.Sprintf("%s %s=%s", cmp.Or(outputs[name], g.Cluster), g.Kind, g.Mode)
	}
	for i, queue := range s.Queues {
		outputs[fmt.Sprintf("%s%03d", queueOutput, i)] = fmt.Sprintf("%s %s %s", queue.Kind, queue.URL, queue.DeadURL)
	}
	return outputs
}

// readOutputs is the inverse of Outputs.
func (s *Stack) readOutputs(outputs map[string]string) {
	var summary []byte
	for _, name := range slices.Sorted(maps.Keys(outputs)) {
		if strings.HasPrefix(name, settingsOutput) {
			summary = append(summary, outputs[name]...)
		}
		s.read(name, outputs[name])
	}
	if json.Unmarshal(summary, &s.Settings) != nil { // That is no reason to be unable to pause.
		s.Settings = nil
	}
	slices.SortStableFunc(s.Guards, func(a, b config.Guard) int { return strings.Compare(a.Cluster, b.Cluster) })
}

func (s *Stack) read(name, value string) {
	switch words := strings.Fields(value); {
	case name == TableOutput:
		s.Table = value
	case name == TopicOutput:
		s.Topic = value
	case name == RemediateOutput:
		s.Remediate = value
	case name == QuarantineOutput:
		s.Quarantine = value
	case name == EmailTopicOutput:
		s.EmailTopic = value
	case name == sinksOutput:
		s.Sinks = words
	case name == versionOutput:
		s.Version = value
	case strings.HasPrefix(name, queueOutput) && len(words) == 3:
		s.Queues = append(s.Queues, Queue{config.Kind(words[0]), words[1], words[2]})
	case strings.HasPrefix(name, clusterOutput) && len(words) > 1:
		for _, word := range words[1:] {
			kind, mode, _ := strings.Cut(word, "=")
			s.Guards = append(s.Guards, config.Guard{Cluster: words[0], Kind: config.Kind(kind), Mode: config.Mode(mode)})
		}
	}
}

// Find returns the stack in a region. The account is the one that the credentials are for, or empty if the file names none.
func Find(ctx context.Context, account config.Account, region aws.Config) (*Stack, error) {
	s := &Stack{AWS: region, Account: account}
	name := cmp.Or(s.variable(config.StackVariable), config.StackName(region.Region))
	reply, err := cloudformation.NewFromConfig(region).DescribeStacks(ctx, &cloudformation.DescribeStacksInput{StackName: &name})
	if err == nil && len(reply.Stacks) > 0 {
		outputs := map[string]string{}
		for _, output := range reply.Stacks[0].Outputs {
			outputs[aws.ToString(output.OutputKey)] = aws.ToString(output.OutputValue)
		}
		s.readOutputs(outputs)
	}
	s.Table = cmp.Or(s.variable(config.TableVariable), s.Table)
	if topic := s.variable(config.TopicVariable); !config.IsPubSubTopic(topic) {
		s.Topic = cmp.Or(topic, s.Topic)
	}
	switch {
	case s.Table != "":
		return s, nil
	case err == nil || awsapi.HasCode(err, "ValidationError") && strings.Contains(err.Error(), "does not exist"):
		return nil, fmt.Errorf("%w in %s", ErrNone, region.Region)
	case awsapi.IsDenied(err):
		return nil, ErrDenied
	default:
		return nil, fmt.Errorf("looking for a deployed stack: %w", awsapi.Explained(err))
	}
}

// variable returns one that overrides an output. A plain name is looked up in the account at hand,
// but an ARN reaches across accounts, and so holds only in its own.
func (s *Stack) variable(name string) string {
	value := os.Getenv(name)
	if resource, err := arn.Parse(value); err == nil && s.Account.ID != "" && resource.AccountID != s.Account.ID {
		return ""
	}
	return value
}

// Ledger returns the stack's ledger.
func (s *Stack) Ledger() *ledger.Ledger { return ledger.New(dynamo.New(s.AWS, s.Table), time.Now) }

// Clusters returns the names of the guarded clusters.
func (s *Stack) Clusters() []string { return config.ClustersOf(s.Guards) }
