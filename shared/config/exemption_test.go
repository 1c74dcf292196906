package config_test

import (
	"strings"
	"testing"
	"time"

	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
	"github.com/fleetward/fleetward/shared/config"
)

func TestAnExemptionAsPeopleTypeIt(t *testing.T) {
	for _, keys := range []string{
		"resourceType: DNS record, until: 2027-02-28T18:00:00Z",
		"ResourceType: dns\u00a0Record, until: 2027-02-28 18:00:00Z",
		"resourceType: DNS record, until: 2027-02-28T19:00:00+0100",
	} {
		text := "clusters: [{name: a, state: s, exemptions: [{resource: r, " + keys + "}]}]"
		got := Must(config.Parse("f.yaml", []byte(text)))(t).Clusters[0].Exemptions[0]
		if got.Type != config.DNSRecord || !got.Until.End.Equal(time.Date(2027, 2, 28, 18, 0, 0, 0, time.UTC)) {
			t.Errorf("%s: got %+v", keys, got)
		}
	}
}

func TestABlankKeyDoesNotWidenAnExemption(t *testing.T) {
	for _, key := range []string{"source", "kind", "resourceType"} {
		text := "clusters: [{name: a, state: s, exemptions: [{resource: r, until: 2027-02-28, " + key + ": }]}]"
		if _, err := config.Parse("f.yaml", []byte(text)); err == nil || !strings.Contains(err.Error(), key+": the value is missing") {
			t.Errorf("%s: got %v", key, err)
		}
	}
}
