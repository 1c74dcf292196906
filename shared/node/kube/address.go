package kube

import (
	"path"
	"slices"
	"strings"
	"time"

	"github.com/fleetward/fleetward/shared/kops"
	"github.com/fleetward/fleetward/shared/node"
	"github.com/fleetward/fleetward/shared/node/nodeip"
)

// checkAddresses holds all that a client of the kubelet may dial to what the cloud gave the instance.
func checkAddresses(provider kops.Provider, n Node, r *node.Result, now time.Time) {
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
		case index < 0 || r.Has(node.CodeForeignAddress):
		case changed.Sub(n.Created) > time.Minute && now.Sub(changed) < node.Youth:
			r.Doubt(node.CodeForeignAddress, foreign, texts[index])
		default:
			r.Reject(node.CodeForeignAddress, foreign, texts[index])
		}
	}
	literals := slices.DeleteFunc(slices.Clone(n.Names), func(name string) bool { return !nodeip.IsLiteral(name) })
	var recreated time.Time
	if provider == kops.GCE { // A group there makes an instance again under the same name.
		recreated = r.Launched
	}
	check(slices.Concat(n.Internal, literals), recreated)
	// Only a public address is given up at a stop, and is another after a start.
	if !r.Idle {
		check(n.External, r.LastStart())
	}
}

// checkInternalIP matters because the API server otherwise dials the Node's Hostname, which can lead anywhere.
func checkInternalIP(n Node, r *node.Result, now time.Time) {
	if len(n.Internal) > 0 || r.Verdict == node.Rejected {
		return
	}
	// A Node can be made again. That buys no time for an old instance that goes by another's name.
	own := []string{path.Base(r.Instance), firstLabel(r.HostName)}
	misnamed := slices.ContainsFunc(n.Names, func(name string) bool { return !slices.Contains(own, firstLabel(name)) })
	oldInstance := !r.Launched.IsZero() && now.Sub(r.Launched) >= node.Youth
	if now.Sub(n.Created) >= node.Youth || oldInstance && misnamed {
		r.Reject(node.CodeNoAddress, "It has no InternalIP.")
	} else {
		r.Doubt(node.CodeNoAddress, "It has no InternalIP. It is under ten minutes old, so that may still come.")
	}
}

func firstLabel(name string) string {
	label, _, _ := strings.Cut(strings.ToLower(name), ".")
	return label
}
