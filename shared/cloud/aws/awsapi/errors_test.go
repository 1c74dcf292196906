package awsapi

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
)

func TestAnExplanationKeepsTheCause(t *testing.T) {
	refusal := func(code, message string) string {
		return fmt.Sprintf("<Response><Errors><Error><Code>%s</Code><Message>%s</Message></Error></Errors></Response>", code, message)
	}
	const byPolicy = "not authorized to perform: ec2:DescribeAddresses with an explicit deny in a service control policy"
	for _, row := range []struct {
		status     int
		body, want string
	}{
		{403, refusal("UnauthorizedOperation", byPolicy+". Encoded authorization failure message: SECRET-x_1"), byPolicy},
		{403, refusal("AccessDenied", "first\nsecond"), "was denied (AccessDenied): first second"},
		{403, refusal("AccessDenied", ""), "was denied (AccessDenied): allow"},
		{403, refusal("AccessDenied", "may not kms:Decrypt on key/1234"), "on key/1234"},
		{403, refusal("SignatureDoesNotMatch", "Signature expired\n\nThe Canonical String: x-amz-security-token:SECRET"), "Signature expired"},
		{400, refusal("InvalidFilter", "too many values"), "failed: InvalidFilter: too many values"},
		{407, "<html></html>", "HTTP 407"},
		{407, "<html><hr></html>", "HTTP 407"},
	} {
		config := answering(t, func(w http.ResponseWriter) {
			w.WriteHeader(row.status)
			_, _ = w.Write([]byte(row.body))
		})
		_, err := ec2.NewFromConfig(config).DescribeVpcs(t.Context(), nil)
		got := Explain(fmt.Errorf("looking: %w", err))
		if !strings.Contains(got, row.want) || strings.Contains(got, "SECRET") || strings.Contains(got, "Encoded") {
			t.Errorf("got %q, want %q", got, row.want)
		}
	}
}
