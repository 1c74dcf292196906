package template

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/ssm"

	"github.com/fleetward/fleetward/shared/cloud/aws/awsapi"
	"github.com/fleetward/fleetward/shared/cloud/aws/permission"
)

// usersParameter returns the SSM parameter that a spec's image names, unless that is one of AWS's public ones.
func usersParameter(image string) (name string, ok bool) {
	name, ok = strings.CutPrefix(image, "ssm:")
	return name, ok && !strings.HasPrefix(name, "/aws/service/")
}

// parameterARN takes a name, or the ARN of a shared parameter. Either may end in a colon and a version or a label.
func parameterARN(scope permission.Scope, name string) string {
	if shared, err := arn.Parse(name); err == nil {
		shared.Resource, _, _ = strings.Cut(shared.Resource, ":")
		return permission.Literal(shared.String())
	}
	name, _, _ = strings.Cut(name, ":")
	return scope.ARN("ssm", "parameter/"+permission.Literal(strings.TrimPrefix(name, "/")))
}

// readParameter asks which image kOps would choose now, where a group has left its pinned one. A refusal leaves that unknown,
// and the new image in doubt. The value is only compared, since a spec can name any parameter.
func (s *session) readParameter(ctx context.Context, d *differ) {
	name, isUsers := usersParameter(d.spec.Template.Image)
	if !isUsers || d.next == nil || !d.pin.has(machineImage) {
		return
	}
	if image := machineImage.read(*d.next); !isResolved(image) || d.pin.holds(machineImage, image) {
		return
	}
	reply, err := ssm.NewFromConfig(s.site.AWS).GetParameter(ctx, &ssm.GetParameterInput{Name: &name})
	if err == nil && reply.Parameter == nil {
		err = errors.New("the reply is empty")
	}
	switch {
	case err == nil:
		d.inParameter = aws.ToString(reply.Parameter.Value)
	case awsapi.IsDenied(err), awsapi.HasCode(err, "ParameterNotFound", "ParameterVersionNotFound", "ValidationException"):
		d.parameterRefusal = fmt.Sprintf("%s: its new image was not compared with the parameter %s: %s.",
			d.name, name, strings.TrimSuffix(awsapi.Explain(err), "."))
	default:
		d.unread[machineImage] = fmt.Errorf("reading the parameter %s: %w", name, err)
	}
}
