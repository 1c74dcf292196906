package config

// The variables through which a function finds its stack.
const (
	PathVariable  = "FLEETWARD_CONFIG" // the path of fleetward.yaml
	TableVariable = "FLEETWARD_TABLE"  // the name of the ledger's table
	TopicVariable = "FLEETWARD_TOPIC"  // the ARN of the findings topic
	RoleVariable  = "FLEETWARD_ROLE"   // the ARN of the function's own role; optional
)

// TableOutput is the stack output through which the CLI finds the ledger.
const TableOutput = "LedgerTable"

// StackName returns the name of the stack that guards a region.
func StackName(region string) string { return "fleetward-" + region }

// FunctionName returns the name of the function that reconciles the kind, and of its folder.
func (k Kind) FunctionName() string { return "reconcile-" + string(k) }
