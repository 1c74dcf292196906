package function

import (
	"errors"

	"github.com/fleetward/fleetward/events/gcp"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kinds/gcp/gcenode"
	"github.com/fleetward/fleetward/shared/kops"
	"github.com/fleetward/fleetward/shared/node"
	"github.com/fleetward/fleetward/shared/text/printable"
)

func verdictFinding(result node.Result, hint gcp.Hint) finding.Finding {
	f := result.Finding("instance")
	// Names are reused, and whoever changes a group has not made its members.
	if hint.Collection == gcp.Instances && hint.Actor != "" && (hint.ID == "" || hint.ID == result.Serial) {
		f.Actor = hint.Actor
		f.Event = &finding.Event{Name: hint.Method, ID: hint.EntryID, Time: hint.Time.UTC(), SourceIP: hint.SourceIP}
	}
	return f
}

// gapFindings says what a sweep could not see, so that its silence is not taken for proof. There are none for a list that failed.
func gapFindings(c *kops.Cluster, results []node.Result, listErr error) []finding.Finding {
	gap := func(resourceType, name, summary string) finding.Finding {
		return finding.Finding{
			Subject:   finding.Resource{Type: resourceType, Name: name}.Part("instances"),
			Severity:  finding.Medium,
			Summary:   summary,
			SpecField: "the instance groups",
			Remedy:    printable.Command("fleetward", "verify", "--name", c.Name),
		}
	}
	var gaps []finding.Finding
	if unreachable, partial := errors.AsType[*gcenode.UnreachableError](listErr); partial {
		for _, zone := range unreachable.Zones {
			gaps = append(gaps, gap("zone", zone, "The zone "+zone+" did not answer, so the instances there were not judged."))
		}
	}
	if listErr == nil && len(results) == 0 {
		gaps = append(gaps, gap("cluster", c.Name,
			"No running instance claims the cluster, so nothing was verified. Is it being created or deleted, or in another project?"))
	}
	return gaps
}

// escaped spells out the control characters in other people's text. JSON's own escapes would not do: subscribers decode those.
func escaped(f finding.Finding) finding.Finding {
	f.Name = printable.Line(f.Name)
	f.Summary = printable.Line(f.Summary)
	f.Actor = printable.Line(f.Actor)
	before := finding.State{}
	for field, value := range f.Before {
		before[field] = printable.Line(value)
	}
	f.Before = before
	if e := f.Event; e != nil {
		f.Event = &finding.Event{Name: printable.Line(e.Name), ID: printable.Line(e.ID), Time: e.Time, SourceIP: printable.Line(e.SourceIP)}
	}
	return f
}
