package e2e

import (
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ec2"

	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
	"github.com/fleetward/fleetward/shared/account"
)

// snapshot describes an account by names, so that it is the same after a resource is made anew.
type snapshot map[string]string

func (b *bench) snapshot() snapshot {
	s := snapshot{}
	for _, key := range Must(b.quiet.EC2.DescribeKeyPairs(b.t.Context(), &ec2.DescribeKeyPairsInput{IncludePublicKey: new(true)}))(b.t).KeyPairs {
		s["key pair "+*key.KeyName] = fmt.Sprint(strings.TrimSpace(*key.PublicKey), account.Tags(key.Tags))
	}
	return s
}
