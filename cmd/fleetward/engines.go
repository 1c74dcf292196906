package main

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/fleetward/fleetward/shared/cloud/aws/awsapi"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/deploy/deployment"
	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/finding/sink/snstopic"
	"github.com/fleetward/fleetward/shared/kops/store"
)

// engines finds the stack in each region, once, and gives the engine that uses its ledger.
type engines struct {
	account config.Account
	aws     aws.Config
	loader  *store.Loader
	found   sync.Map
}

func (e *engines) in(ctx context.Context, region string) *engine.Engine {
	find, _ := e.found.LoadOrStore(region, sync.OnceValue(func() *engine.Engine {
		stack, err := deployment.Find(ctx, e.account, inRegion(e.aws, region))
		if errors.Is(err, deployment.ErrNone) || errors.Is(err, deployment.ErrDenied) {
			err = engine.NoLedgerError{Cause: err, MayExist: errors.Is(err, deployment.ErrDenied)}
		}
		found := engineOf(stack)
		found.Loader, found.NoLedger, found.Region = e.loader, err, region
		found.Account = cmp.Or(e.account.ID, found.Account)
		return found
	}))
	return find.(func() *engine.Engine)()
}

func inRegion(settings aws.Config, region string) aws.Config {
	settings.Region = region
	return settings
}

// engineOf returns the engine for a stack, which may be nil.
func engineOf(stack *deployment.Stack) *engine.Engine {
	e := &engine.Engine{Now: time.Now, Log: slog.New(slog.DiscardHandler)}
	if stack != nil {
		e.Ledger, e.Account = stack.Ledger(), stack.Account.ID
	}
	if stack != nil && stack.Topic != "" {
		topic := snstopic.New(stack.AWS, stack.Topic)
		e.Announcer, e.Account = topic, topic.Account()
	}
	return e
}

// whoAmI returns the caller's ARN, for the history. Not knowing it stops no repair and no pause.
func whoAmI(ctx context.Context, console *console, settings aws.Config) string {
	identity, err := sts.NewFromConfig(settings).GetCallerIdentity(ctx, &sts.GetCallerIdentityInput{})
	if err != nil {
		console.progress("The history will not name you: %s.", awsapi.Explain(err))
		return ""
	}
	return aws.ToString(identity.Arn)
}

// tellOfOutbox says so where a person's act is recorded, and the topic does not have it.
func tellOfOutbox(console *console, unannounced error) {
	if unannounced != nil {
		console.progress("%s", engine.UnannouncedNote(unannounced))
	}
}
