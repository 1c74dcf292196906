package intake

import (
	"slices"

	"github.com/fleetward/fleetward/events/aws/awsevent"
	"github.com/fleetward/fleetward/shared/engine"
)

func metricsOf(summaries []engine.Summary, failures int, sweep bool) awsevent.Metrics {
	metrics := awsevent.Metrics{}
	add := func(metric awsevent.Metric, value int) {
		if metrics[metric] == nil {
			metrics[metric] = []float64{0}
		}
		metrics[metric][0] += float64(value)
	}
	whole := !slices.ContainsFunc(summaries, func(s engine.Summary) bool { return !s.Done })
	if add(awsevent.FailedPasses, failures); sweep && whole {
		add(awsevent.Sweeps, 1)
	}
	for _, summary := range summaries {
		if whole { // A count that leaves out a cluster would read as an improvement.
			add(awsevent.OpenFindings, summary.Open)
			add(awsevent.OpenBreakers, 0)
		}
		if summary.Tripped {
			add(awsevent.OpenBreakers, 1)
		}
		if summary.Repairs > 0 {
			add(awsevent.Repairs, summary.Repairs)
		}
		for _, latency := range summary.Latencies {
			metrics[awsevent.EventToRepair] = append(metrics[awsevent.EventToRepair], latency.Seconds())
		}
	}
	return metrics
}
