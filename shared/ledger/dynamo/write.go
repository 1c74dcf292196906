package dynamo

import (
	"context"
	"errors"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/expression"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/fleetward/fleetward/shared/ledger"
)

var (
	isAbsent   = expression.Name("pk").AttributeNotExists()
	isReadable = expression.Name("formatVersion").LessThanEqual(expression.Value(ledger.FormatVersion))
)

func isHeldBy(claim ledger.Claim) expression.ConditionBuilder {
	return expression.Name("holder").Equal(expression.Value(claim.Holder))
}

// errConflict is the refusal of a write because a transaction is using one of its items.
var errConflict = errors.New("another write to the same items is under way")

// TakeLease implements ledger.Store.
func (s *Store) TakeLease(ctx context.Context, claim ledger.Claim, now time.Time) error {
	hasRunOut := expression.Name("expiresAt").LessThan(expression.Value(now.UnixMilli()))
	// The holder's own name counts as free, for a retry after a lost reply.
	isFree := isAbsent.Or(isReadable.And(hasRunOut.Or(isHeldBy(claim))))
	err := s.send(ctx, s.put(leaseRow(claim), isFree))
	if errors.Is(err, ledger.ErrLeaseLost) || errors.Is(err, errConflict) {
		return ledger.ErrBusy
	}
	return err
}

// DropLease implements ledger.Store.
func (s *Store) DropLease(ctx context.Context, claim ledger.Claim) error {
	err := s.send(ctx, s.delete(ledger.Key{Partition: claim.Partition, Name: leaseName}, isReadable.And(isHeldBy(claim))))
	if errors.Is(err, ledger.ErrLeaseLost) {
		return nil
	}
	return err
}

// Write implements ledger.Store.
func (s *Store) Write(ctx context.Context, claim *ledger.Claim, writes []ledger.Write) (err error) {
	var items []types.TransactWriteItem
	if claim != nil {
		items = append(items, s.put(leaseRow(*claim), isReadable.And(isHeldBy(*claim))))
	}
	for _, write := range writes {
		if write.Delete {
			items = append(items, s.delete(write.Key, isAbsent.Or(isReadable)))
		} else {
			items = append(items, s.put(rowOf(write.Item), isAbsent.Or(isReadable)))
		}
	}
	// Whoever asks for a lease that is held touches its item, and so can get in the holder's way.
	for attempt := range attempts {
		if err := backOff(ctx, attempt); err != nil {
			return err
		}
		err = s.send(ctx, items...)
		if !errors.Is(err, errConflict) {
			break
		}
	}
	return err
}

func build(condition expression.ConditionBuilder) expression.Expression {
	built, err := expression.NewBuilder().WithCondition(condition).Build()
	if err != nil {
		panic(err) // Every condition is written out above.
	}
	return built
}

func (s *Store) put(r row, condition expression.ConditionBuilder) types.TransactWriteItem {
	e := build(condition)
	return types.TransactWriteItem{Put: &types.Put{
		TableName: &s.table, Item: r.attributes(),
		ConditionExpression: e.Condition(), ExpressionAttributeNames: e.Names(), ExpressionAttributeValues: e.Values(),
	}}
}

func (s *Store) delete(key ledger.Key, condition expression.ConditionBuilder) types.TransactWriteItem {
	e := build(condition)
	return types.TransactWriteItem{Delete: &types.Delete{
		TableName: &s.table, Key: keyOf(key),
		ConditionExpression: e.Condition(), ExpressionAttributeNames: e.Names(), ExpressionAttributeValues: e.Values(),
	}}
}

// send makes a single write by itself, since a transaction costs twice as much.
func (s *Store) send(ctx context.Context, items ...types.TransactWriteItem) (err error) {
	switch put, del := items[0].Put, items[0].Delete; {
	case len(items) > 1:
		_, err = s.client.TransactWriteItems(ctx, &dynamodb.TransactWriteItemsInput{TransactItems: items})
	case put != nil:
		_, err = s.client.PutItem(ctx, &dynamodb.PutItemInput{
			TableName: put.TableName, Item: put.Item, ConditionExpression: put.ConditionExpression,
			ExpressionAttributeNames: put.ExpressionAttributeNames, ExpressionAttributeValues: put.ExpressionAttributeValues,
			ReturnValuesOnConditionCheckFailure: types.ReturnValuesOnConditionCheckFailureAllOld,
		})
	default:
		_, err = s.client.DeleteItem(ctx, &dynamodb.DeleteItemInput{
			TableName: del.TableName, Key: del.Key, ConditionExpression: del.ConditionExpression,
			ExpressionAttributeNames: del.ExpressionAttributeNames, ExpressionAttributeValues: del.ExpressionAttributeValues,
		})
	}
	return s.classify(err, items)
}

func (s *Store) classify(err error, items []types.TransactWriteItem) error {
	if _, ok := errors.AsType[*types.TransactionConflictException](err); ok {
		return errConflict
	}
	if failed, ok := errors.AsType[*types.ConditionalCheckFailedException](err); ok {
		if current, _ := itemOf(failed.Item); current.Format > ledger.FormatVersion {
			return ledger.ErrNewerFormat
		}
		return refusalOf(items[0])
	}
	if cancelled, ok := errors.AsType[*types.TransactionCanceledException](err); ok {
		for i, reason := range cancelled.CancellationReasons[:min(len(items), len(cancelled.CancellationReasons))] {
			switch aws.ToString(reason.Code) {
			case "ConditionalCheckFailed":
				return refusalOf(items[i])
			case "TransactionConflict":
				return errConflict
			}
		}
	}
	return s.explain(err)
}

// refusalOf says why the condition of a write can have failed.
func refusalOf(write types.TransactWriteItem) error {
	var target attributes
	if write.Put != nil {
		target = write.Put.Item
	} else {
		target = write.Delete.Key
	}
	if item, _ := itemOf(target); item.Name == leaseName {
		return ledger.ErrLeaseLost
	}
	return ledger.ErrNewerFormat
}
