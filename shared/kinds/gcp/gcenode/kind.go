package gcenode

import (
	"context"
	"errors"
	"log/slog"

	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/kops"
)

// resourceType is what findings call an instance.
const resourceType = "instance"

// Kind lets the engine verify instances: a kind whose surveys hold findings, and never a change. Each logs a count of its verdicts.
func (a *API) Kind(log *slog.Logger) engine.Kind {
	return engine.Kind{
		Name:       config.Instance,
		Provider:   kops.GCE,
		Footprints: footprints,
		Derives:    concernsEveryCluster,
		Cloud:      cloud{a, log},
	}
}

type cloud struct {
	api *API
	log *slog.Logger
}

// Locate makes no call: unlike an AWS account, a project is named by the spec and by each request.
func (c cloud) Locate(_ context.Context, _ config.Cluster, spec *kops.Cluster, _ string) (engine.Site, error) {
	project, err := ProjectOf(spec)
	if err != nil {
		return nil, err
	}
	return site{c, project}, nil
}

func (cloud) Resolve(context.Context, []engine.Hint) (engine.Resolution, error) {
	return engine.Resolution{}, nil
}

type site struct {
	cloud
	project string
}

func (site) Network() string { return "" }

func (s site) Open(spec *kops.Cluster, known engine.Known) engine.Session {
	return &session{Verifier: Verifier{API: s.api, Cluster: spec, Project: s.project, Now: known.Now}, known: known, log: s.log}
}

func (site) ScalingGroups(context.Context) (map[string]bool, error) {
	return nil, errors.ErrUnsupported
}
