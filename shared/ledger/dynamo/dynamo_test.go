package dynamo_test

import (
	"errors"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/fleetward/fleetward/scripts/localcloud"
	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
	"github.com/fleetward/fleetward/shared/ledger"
	"github.com/fleetward/fleetward/shared/ledger/dynamo"
)

func TestMain(m *testing.M) { Main(m) }

// The contract is tested with the ledger. These are DynamoDB's own ways.
func TestDynamoDB(t *testing.T) {
	cloud, ctx, now := Cloud(t), t.Context(), time.Now()
	Check(t, cloud.CreateLedger(ctx))
	store := dynamo.New(cloud.Config("writer"), localcloud.Table)
	claim := ledger.Claim{Partition: "c/k", Holder: "me", Until: now.Add(time.Minute)}

	t.Run("a lost reply does not lock out the holder", func(t *testing.T) {
		cloud.Inject(localcloud.Fault{Call: "dynamodb:PutItem", Times: 1, LoseReply: true})
		Check(t, store.TakeLease(ctx, claim, now))
	})
	t.Run("a conflict makes an asker wait, and the holder try again", func(t *testing.T) {
		cloud.Inject(localcloud.Fault{Call: "dynamodb:PutItem", Times: 2, Status: 400, Code: "TransactionConflictException"})
		if err := store.TakeLease(ctx, claim, now); !errors.Is(err, ledger.ErrBusy) {
			t.Errorf("got %v", err)
		}
		Check(t, store.Write(ctx, &claim, nil))
	})
	t.Run("a lease of a newer format is not ours to judge", func(t *testing.T) {
		Must(dynamodb.NewFromConfig(cloud.Config(localcloud.Setup)).PutItem(ctx, &dynamodb.PutItemInput{
			TableName: new(localcloud.Table), Item: map[string]types.AttributeValue{
				"pk": &types.AttributeValueMemberS{Value: "c/k"}, "sk": &types.AttributeValueMemberS{Value: "lease"},
				"formatVersion": &types.AttributeValueMemberN{Value: "99"}, "expiresAt": &types.AttributeValueMemberN{Value: "0"},
			},
		}))(t)
		if err := store.TakeLease(ctx, claim, now); !errors.Is(err, ledger.ErrNewerFormat) {
			t.Errorf("got %v", err)
		}
	})
}
