package kubenode

import (
	"path"
	"slices"
	"strings"
	"time"

	"github.com/fleetward/fleetward/shared/cluster"
	"github.com/fleetward/fleetward/shared/identity"
	"github.com/fleetward/fleetward/shared/nodeip"
)

// checkAddresses holds all that a client of the kubelet may dial to what the cloud gave the instance.
func checkAddresses(provider cluster.Provider, node Node, r *identity.Result, now time.Time) {
	if len(r.Addresses) == 0 { // The instance's own verdict says why.
		return
	}
	// A kubelet takes a while to report the addresses that changed at that time.
	check := func(texts []string, changed time.Time) {
		index := slices.IndexFunc(texts, func(text string) bool {
			address := nodeip.Parse(text)
			return address == nil || !slices.Contains(r.Addresses, address[0])
		})
		const foreign = "It reports the address %.60q, which the cloud did not give its instance."
		switch {
		case index < 0 || r.Has(identity.CodeForeignAddress):
		case changed.Sub(node.Created) > time.Minute && now.Sub(changed) < identity.Youth:
			r.Doubt(identity.CodeForeignAddress, foreign, texts[index])
		default:
			r.Reject(identity.CodeForeignAddress, foreign, texts[index])
		}
	}
	literals := slices.DeleteFunc(slices.Clone(node.Names), func(name string) bool { return !nodeip.IsLiteral(name) })
	var recreated time.Time
	if provider == cluster.GCE { // A group there makes an instance again under the same name.
		recreated = r.Launched
	}
	check(slices.Concat(node.Internal, literals), recreated)
	// Only a public address is given up at a stop, and is another after a start.
	if !r.Idle {
		check(node.External, r.LastStart())
	}
}

// checkInternalIP matters because the API server otherwise dials the Node's Hostname, which can lead anywhere.
func checkInternalIP(node Node, r *identity.Result, now time.Time) {
	if len(node.Internal) > 0 || r.Verdict == identity.Rejected {
		return
	}
	// A Node can be made again. That buys no time for an old instance that goes by another's name.
	own := []string{path.Base(r.Instance), firstLabel(r.HostName)}
	misnamed := slices.ContainsFunc(node.Names, func(name string) bool { return !slices.Contains(own, firstLabel(name)) })
	oldInstance := !r.Launched.IsZero() && now.Sub(r.Launched) >= identity.Youth
	if now.Sub(node.Created) >= identity.Youth || oldInstance && misnamed {
		r.Reject(identity.CodeNoAddress, "It has no InternalIP.")
	} else {
		r.Doubt(identity.CodeNoAddress, "It has no InternalIP. It is under ten minutes old, so that may still come.")
	}
}

func firstLabel(name string) string {
	label, _, _ := strings.Cut(strings.ToLower(name), ".")
	return label
}
