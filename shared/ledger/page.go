package ledger

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/finding"
)

const (
	memoryKey    = "memory"
	pauseKey     = "pause"
	heartbeatKey = "heartbeat"
	entryPrefix  = "finding/"
)

// Page is all that is remembered about one kind of one cluster.
type Page struct {
	Memory  Memory
	Entries map[finding.Subject]Entry
	Pause   *plan.Pause
	// Heartbeat is when one last came back. Only the page of the Stack has it.
	Heartbeat time.Time
}

// Stack stands for a cluster's name in what is remembered about the stack itself. No cluster can be called that.
const Stack = "_stack"

// Memory is what the cloud has been seen to hold.
type Memory struct {
	Seen []plan.Item                 `json:"seen,omitempty"` // sorted
	IDs  map[string]finding.Resource `json:"ids,omitempty"`
	Pins map[string]string           `json:"pins,omitempty"`
	// LookedAt is when the last pass that looked at everything began.
	LookedAt time.Time `json:"lookedAt,omitzero"`
	// LastEvent and LastSweep are when a pass for one last ran to its end.
	LastEvent time.Time    `json:"lastEvent,omitzero"`
	LastSweep time.Time    `json:"lastSweep,omitzero"`
	Breaker   plan.Breaker `json:"breaker,omitzero"`
}

// Entry is an open finding. It is deleted only once its end has been announced.
type Entry struct {
	Finding finding.Finding `json:"finding"`
	Class   plan.Class      `json:"class,omitempty"`
	// Since is when the drift was first seen in its present class.
	Since time.Time `json:"since"`
	// Announced stands for what people were last told, and is empty until they have been.
	Announced string `json:"announced,omitempty"`
	// Attempt is stored before a repair's first write, so that it outlives the process.
	Attempt *Attempt `json:"attempt,omitempty"`
}

// Attempt is a repair that has begun, with the drift as it was then.
type Attempt struct {
	// Class is that of the change. It is cleared once a read has shown the repair.
	Class   plan.Class      `json:"class,omitempty"`
	Finding finding.Finding `json:"finding"`
}

// Read returns the lease's page. One item that it cannot understand fails it whole.
func (l *Lease) Read(ctx context.Context) (Page, error) { return l.ledger.read(ctx, l.partition) }

// Peek returns a page without its lease, for a plan.
func (l *Ledger) Peek(ctx context.Context, cluster, kind string) (Page, error) {
	return l.read(ctx, partition(cluster, kind))
}

func (l *Ledger) read(ctx context.Context, partition string) (Page, error) {
	page := Page{Entries: map[finding.Subject]Entry{}}
	results := dynamodb.NewQueryPaginator(l.client, &dynamodb.QueryInput{
		TableName: &l.table, ConsistentRead: new(true),
		KeyConditionExpression: new("pk = :pk"), ExpressionAttributeValues: item{":pk": text(partition)},
	})
	for results.HasMorePages() {
		result, err := results.NextPage(ctx)
		if err != nil {
			return Page{}, fmt.Errorf("reading the ledger: %w", err)
		}
		for _, stored := range result.Items {
			if err := page.add(stored); err != nil {
				return Page{}, fmt.Errorf("reading the ledger: %w", err)
			}
		}
	}
	return page, nil
}

func (p *Page) add(stored item) error {
	err := checkFormat(stored)
	if err != nil {
		return err
	}
	key, data := textOf(stored, sortKey), []byte(textOf(stored, dataAttr))
	switch {
	case key == memoryKey:
		err = json.Unmarshal(data, &p.Memory)
	case key == pauseKey:
		err = json.Unmarshal(data, &p.Pause)
	case key == heartbeatKey:
		err = json.Unmarshal(data, &p.Heartbeat)
	case strings.HasPrefix(key, entryPrefix):
		var entry Entry
		err = json.Unmarshal(data, &entry)
		p.Entries[entry.Finding.Subject] = entry
	}
	if err != nil {
		return fmt.Errorf("item %q: %w", key, err)
	}
	return nil
}

// SaveMemory replaces the page's memory.
func (l *Lease) SaveMemory(ctx context.Context, memory Memory) error {
	return l.save(ctx, memoryKey, memory)
}

// SaveEntry adds or replaces an open finding.
func (l *Lease) SaveEntry(ctx context.Context, entry Entry) error {
	return l.save(ctx, entryPrefix+entry.Finding.ID, entry)
}

// DeleteEntry forgets a finding.
func (l *Lease) DeleteEntry(ctx context.Context, id string) error {
	return l.save(ctx, entryPrefix+id, nil)
}

func (l *Lease) save(ctx context.Context, sort string, value any) error {
	return l.Do(ctx, func(ctx context.Context) error { return l.ledger.write(ctx, l.partition, sort, value) })
}

// SetPause takes no lease, so that a busy function cannot keep a person from stopping it. Nil ends a pause.
func (l *Ledger) SetPause(ctx context.Context, cluster, kind string, pause *plan.Pause) error {
	if pause == nil {
		return l.write(ctx, partition(cluster, kind), pauseKey, nil)
	}
	return l.write(ctx, partition(cluster, kind), pauseKey, pause)
}

// SetHeartbeat records that a kind's function has got its heartbeat back.
func (l *Ledger) SetHeartbeat(ctx context.Context, kind string) error {
	return l.write(ctx, partition(Stack, kind), heartbeatKey, l.now().UTC())
}

// write stores a value, or deletes the item for nil, on condition that the item has no newer format.
func (l *Ledger) write(ctx context.Context, partition, sort string, value any) error {
	stored := item{partitionKey: text(partition), sortKey: text(sort)}
	condition, values := new(isAbsent+" OR "+isReadable), item{":format": number(FormatVersion)}
	data, err := json.Marshal(value)
	if value == nil {
		_, err = l.client.DeleteItem(ctx, &dynamodb.DeleteItemInput{TableName: &l.table, Key: stored, ConditionExpression: condition, ExpressionAttributeValues: values})
	} else if err == nil {
		stored[formatAttr], stored[dataAttr] = number(FormatVersion), text(string(data))
		_, err = l.client.PutItem(ctx, &dynamodb.PutItemInput{TableName: &l.table, Item: stored, ConditionExpression: condition, ExpressionAttributeValues: values})
	}
	if _, refused := refusal(err); refused {
		err = ErrNewerFormat
	}
	if err != nil {
		return fmt.Errorf("writing %q to the ledger: %w", sort, err)
	}
	return nil
}
