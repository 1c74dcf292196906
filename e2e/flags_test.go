package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
	"github.com/fleetward/fleetward/scripts/localcloud/fixture"
)

func TestAManifestMayBeSplitOverFiles(t *testing.T) {
	b := newBench(t)
	text := readText(t, "../examples/cluster.yaml")
	documents := strings.Split(text, "---\n")
	Check(t, os.MkdirAll(filepath.Join(b.dir, "spec", "groups"), 0o700))
	bastions := b.write("spec/groups/bastions, public.YML", documents[1])
	rest := b.write("spec/main.yaml", replaced(text, documents[1], ""))
	b.write("spec/README.md", "# The cluster")
	b.write("spec/.main.yaml", "An editor's copy")
	want := b.cli(0, "export", "-f", b.write("whole.yaml", text)).says("bastion-elb").stdout

	for _, flags := range [][]string{
		{"-f", bastions, "-f", rest}, {"-f", rest, "--filename", bastions}, {"-f", "spec"}, {"-f", rest, "-f", "-"},
	} {
		cmd := b.command(append([]string{"export"}, flags...)...)
		cmd.Stdin = strings.NewReader(documents[1])
		if got, err := cmd.Output(); err != nil || string(got) != want {
			t.Errorf("%v exports something else (%v)", flags, err)
		}
	}
	b.wantEmptyPlan("-f", "spec", onlyBastion)

	b.cli(1, "export", "-f", "spec", "-f", bastions).failsInOneLine("InstanceGroup bastions is given twice")
	b.cli(1, "export", "-f", "spec", "-f", "whole.yaml").failsInOneLine("whole.yaml: a second Cluster")
	b.cli(1, "export", "-f", "-", "-f", "-").failsInOneLine("only once")
	b.cli(1, "export", "-f", rest, "-f", t.TempDir()).failsInOneLine("holds no .yaml")
}

func TestNoFlagDropsAValue(t *testing.T) {
	b := newBench(t)
	b.swapKey()
	b.cloud.TakeCalls()
	for want, args := range map[string][]string{
		"--name is given twice":        {"apply", "--yes", "--name", "other.example.com", "--name", fixture.Cluster},
		"--yes is given twice":         {"apply", "--yes=false", "--yes"},
		"--only is empty":              {"apply", "--yes", "--only", "", "--only", "sshkey"},
		"--filename is empty":          {"export", "-f", "", "-f", "x"},
		"--format is given twice":      {"export", "--format", "terraform", "--format", "json"},
		"--node-config is given twice": {"check-ip", "--node-config", "a", "--node-config", "b"},
		"DURATION or --for":            {"pause", "1h", "--for", "2h"},
		"give --name":                  {"invoke", "apply", "--yes", "--region", "us-east-1", "-f", "lab.yaml"},
	} {
		b.cli(1, args...).failsInOneLine(want)
	}
	wantWrites(t, b.cloud.TakeCalls())
	b.cli(0, "apply", "--yes", "-y", "--name", fixture.Cluster, "--name", fixture.Cluster, "--only", "sshkey", "--only", "iam")
	b.wantRestored()
}

func TestAMistypedCommandGetsAReadableSuggestion(t *testing.T) {
	newBench(t).cli(1, "exprot", "--format", "json").failsInOneLine(`unknown command "exprot": did you mean "export"?`)
}
