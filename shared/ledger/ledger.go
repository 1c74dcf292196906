// Package ledger is what fleetward remembers, in a DynamoDB table: for each
// cluster and kind, a lease, what was seen in place, and the open findings.
// docs/architecture.md describes the format.
package ledger

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
)

// FormatVersion is the newest format that this program understands, and the one that it writes.
const FormatVersion = 1

// ErrNewerFormat means that a later release has written to the ledger.
var ErrNewerFormat = errors.New("the ledger was written by a newer fleetward, and is left as it is: upgrade this one")

// Ledger is one table.
type Ledger struct {
	client *dynamodb.Client
	table  string
	now    func() time.Time
}

// New returns the ledger in the named table.
func New(config aws.Config, table string, now func() time.Time) *Ledger {
	return &Ledger{client: dynamodb.NewFromConfig(config), table: table, now: now}
}

type item = map[string]types.AttributeValue

// The attributes of an item, and the conditions on them.
const (
	partitionKey = "pk"
	sortKey      = "sk"
	formatAttr   = "formatVersion"
	dataAttr     = "data"
	holderAttr   = "holder"
	expiresAttr  = "expiresAt" // milliseconds since 1970

	isAbsent   = "attribute_not_exists(pk)"
	isReadable = "formatVersion <= :format"
)

func text(value string) types.AttributeValue { return &types.AttributeValueMemberS{Value: value} }

func number(value int64) types.AttributeValue {
	return &types.AttributeValueMemberN{Value: strconv.FormatInt(value, 10)}
}

func textOf(stored item, name string) string {
	if value, ok := stored[name].(*types.AttributeValueMemberS); ok {
		return value.Value
	}
	return ""
}

func numberOf(stored item, name string) (int64, bool) {
	value, ok := stored[name].(*types.AttributeValueMemberN)
	if !ok {
		return 0, false
	}
	parsed, err := strconv.ParseInt(value.Value, 10, 64)
	return parsed, err == nil
}

func checkFormat(stored item) error {
	switch format, ok := numberOf(stored, formatAttr); {
	case !ok:
		return fmt.Errorf("item %q has no %s", textOf(stored, sortKey), formatAttr)
	case format > FormatVersion:
		return fmt.Errorf("item %q has format %d, and this release reads up to %d: %w", textOf(stored, sortKey), format, FormatVersion, ErrNewerFormat)
	default:
		return nil
	}
}

// refusal returns the item that made a conditional write fail.
func refusal(err error) (item, bool) {
	failed, ok := errors.AsType[*types.ConditionalCheckFailedException](err)
	if !ok {
		return nil, false
	}
	return failed.Item, true
}
