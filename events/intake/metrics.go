package intake

import (
	"slices"

	"github.com/fleetward/fleetward/events"
	"github.com/fleetward/fleetward/shared/guard"
)

func metricsOf(summaries []guard.Summary, failures int, sweep bool) events.Metrics {
	metrics := events.Metrics{}
	add := func(metric events.Metric, value int) {
		if metrics[metric] == nil {
			metrics[metric] = []float64{0}
		}
		metrics[metric][0] += float64(value)
	}
	whole := !slices.ContainsFunc(summaries, func(s guard.Summary) bool { return !s.Done })
	if add(events.FailedPasses, failures); sweep && whole {
		add(events.Sweeps, 1)
	}
	for _, summary := range summaries {
		if whole { // A count that leaves out a cluster would read as an improvement.
			add(events.OpenFindings, summary.Open)
			add(events.OpenBreakers, 0)
		}
		if summary.Tripped {
			add(events.OpenBreakers, 1)
		}
		if summary.Repairs > 0 {
			add(events.Repairs, summary.Repairs)
		}
		for _, latency := range summary.Latencies {
			metrics[events.EventToRepair] = append(metrics[events.EventToRepair], latency.Seconds())
		}
	}
	return metrics
}
