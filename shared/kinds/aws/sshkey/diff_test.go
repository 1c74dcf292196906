package sshkey

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fleetward/fleetward/scripts/localcloud/fixture"
	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/kops"
	"github.com/fleetward/fleetward/shared/text/publickey"
)

func TestDiff(t *testing.T) {
	const line = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIIMCNNo1ZGhFX3Zfl682fLw/cif9JYFBsi3eNubr7QUr"
	ours, _ := publickey.Parse([]byte(line + " ours"))
	returned, _ := publickey.Parse([]byte(line + " as EC2 returns it"))
	theirs, _ := publickey.Parse([]byte(fixture.StrangersKey))
	tags := kops.Tags{"Name": "c", "KubernetesCluster": "c", "kubernetes.io/cluster/c": "owned", "team": "a"}

	for name, row := range map[string]struct {
		keyName *string
		key     *publickey.Key
		live    *keyPair
		want    string
	}{
		"in order":             {nil, ours, &keyPair{key: returned, tags: tags}, "seen"},
		"other people's tags":  {nil, ours, &keyPair{key: ours, tags: kops.Merge(tags, kops.Tags{"x": "y"})}, "seen"},
		"by fingerprint alone": {nil, ours, &keyPair{fingerprint: "Ziuew+L8eaVpNPIzi5WhnEEH1IPAi8Zvcq416vgsKy8=", tags: tags}, "seen"},
		"one cluster tag left": {
			nil, ours, &keyPair{key: ours, tags: kops.Tags{"Name": "c", "KubernetesCluster": "c", "team": "b"}},
			"restore add tag kubernetes.io/cluster/c; restore update tag team; seen",
		},
		"no cluster tag left":    {nil, ours, &keyPair{key: ours}, "note; seen"},
		"missing":                {nil, ours, nil, "restore add"},
		"swapped":                {nil, ours, &keyPair{key: theirs, tags: tags}, "tighten replace"},
		"swapped, by its digest": {nil, ours, &keyPair{fingerprint: strings.Repeat("ab:", 15) + "ab"}, "tighten replace"},
		"cannot be compared":     {nil, ours, &keyPair{fingerprint: strings.Repeat("ab:", 19) + "ab"}, "finding"},
		"no key":                 {nil, nil, nil, "note"},
		"an empty name":          {new(""), ours, nil, "note"},
		"the user's own":         {new("own"), nil, &keyPair{key: theirs}, "note"},
		"the user's own, gone":   {new("own"), nil, nil, "finding"},
		"named, and untagged":    {new("own"), ours, &keyPair{key: ours}, "seen"},
		"named, and missing":     {new("own"), ours, nil, "restore add"},
		"named, and swapped":     {new("own"), ours, &keyPair{key: theirs}, "risky replace"},
	} {
		c := &kops.Cluster{Name: "c", PublicKey: row.key, Spec: kops.Spec{SSHKeyName: row.keyName, Labels: kops.Tags{"team": "a"}}}
		survey := diff(c, desire(c), row.live, nil)
		var got []string
		for _, change := range survey.Changes {
			got = append(got, strings.TrimSpace(fmt.Sprint(change.Class, " ", change.Action, " ", change.Part)))
			for _, item := range change.Puts {
				if _, wanted := survey.Wanted[item]; !wanted {
					t.Errorf("%s: puts an item that could never be seen in place", name)
				}
			}
		}
		for range survey.Findings {
			got = append(got, "finding")
		}
		for range survey.Notes {
			got = append(got, "note")
		}
		if survey.Wanted[plan.NewItem(desire(c).resource(), ours.String())] {
			got = append(got, "seen")
		}
		if strings.Join(got, "; ") != row.want {
			t.Errorf("%s: got %q, want %q", name, got, row.want)
		}
	}
}
