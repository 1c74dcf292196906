package nlb

import (
	"context"
	"fmt"

	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/kops"
)

// targetsARN returns the ARN of a target group that the latest read has shown.
func (s writer) targetsARN(name kops.ELBName) (*string, error) {
	if group := s.live.currentTargets(s.spec, name); group != nil {
		return &group.ARN, nil
	}
	return nil, fmt.Errorf("%w: target group %s is not visible", engine.ErrNotYet, name)
}

// putListener creates a listener, or corrects the one with that ARN.
type putListener struct {
	WantedListener
	arn string
}

func (op putListener) run(ctx context.Context, s writer, _ kops.Tags) error {
	targets, err := s.targetsARN(op.Targets)
	if err != nil {
		return err
	}
	b, protocol := s.live.Current(), types.ProtocolEnum(op.protocol())
	forward := []types.Action{{Type: types.ActionTypeEnumForward, TargetGroupArn: targets}}
	var certificates []types.Certificate
	var tlsPolicy *string
	if op.Certificate != "" {
		certificates, tlsPolicy = []types.Certificate{{CertificateArn: &op.Certificate}}, &op.TLSPolicy
	}
	switch {
	case b.State == string(types.LoadBalancerStateEnumProvisioning):
		err = fmt.Errorf("%w: the load balancer is still being provisioned", engine.ErrNotYet)
	case op.arn == "":
		_, err = s.elb.CreateListener(ctx, &elb.CreateListenerInput{
			LoadBalancerArn: &b.ARN, Port: &op.Port,
			Protocol: protocol, DefaultActions: forward, Certificates: certificates, SslPolicy: tlsPolicy,
		})
	default:
		_, err = s.elb.ModifyListener(ctx, &elb.ModifyListenerInput{
			ListenerArn: &op.arn,
			Protocol:    protocol, DefaultActions: forward, Certificates: certificates, SslPolicy: tlsPolicy,
		})
	}
	return err
}

type deleteListener struct{ arn string }

func (op deleteListener) run(ctx context.Context, s writer, _ kops.Tags) error {
	_, err := s.elb.DeleteListener(ctx, &elb.DeleteListenerInput{ListenerArn: &op.arn})
	return err
}

type removeCertificate struct{ listener, arn string }

func (op removeCertificate) run(ctx context.Context, s writer, _ kops.Tags) error {
	_, err := s.elb.RemoveListenerCertificates(ctx, &elb.RemoveListenerCertificatesInput{
		ListenerArn: &op.listener, Certificates: []types.Certificate{{CertificateArn: &op.arn}},
	})
	return err
}
