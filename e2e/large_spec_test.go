package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
	"github.com/fleetward/fleetward/scripts/localcloud/fixture"
	"github.com/fleetward/fleetward/shared/config"
)

func TestLargeInstanceGroupsFitAFunctionOrAreRefused(t *testing.T) {
	b := guardKey(t, "")
	function := b.stack.Functions[config.SSHKey]
	groups := b.Cluster + "/instancegroup/"
	putGroup := func(i int, fields string) {
		name := fmt.Sprint("large-", i)
		b.putState(groups+name, replaced(replaced(b.State[groups+"workers"], "name: workers", "name: "+name), "spec:\n", "spec:\n"+fields))
	}
	const size = 3_980_000
	asset := "  fileAssets:\n  - name: rules\n    content: |\n" + strings.Repeat("      - {a: [b, c]}\n", size/20)

	for i := range 8 {
		putGroup(i, asset)
	}
	b.sweep().done().told()

	putGroup(0, strings.Repeat("  ?\n", size/4)) // An empty key with an empty value takes the most memory for its length.
	if send(t, function, sweepEvent) != 0 || !strings.Contains(function.Log(), "large-0: ") {
		t.Error("a file of a million keys was not refused by name")
	}

	putGroup(0, asset)
	putGroup(8, asset)
	if send(t, function, sweepEvent) != 0 || !strings.Contains(function.Log(), "limit of 32 MiB") {
		t.Error("34 MiB of instance groups were not refused")
	}

	Must(b.quiet.S3.DeleteObject(t.Context(), &s3.DeleteObjectInput{Bucket: new(fixture.Bucket), Key: new(groups + "large-8")}))(t)
	b.sweep().done()
	peak := function.PeakMemory() >> 20
	t.Logf("%d MiB at peak", peak)
	if peak > 256 {
		t.Error("the function does not fit its memory")
	}
}
