package ekscluster

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
)

func TestAReplyWithoutTheClusterIsAFailedRead(t *testing.T) {
	for body, whole := range map[string]bool{
		`{"cluster": {"name": "edge", "arn": "arn:aws:eks:us-east-1:123456789012:cluster/edge"}}`: true,
		`{"cluster": {}}`: false,
		`{}`:              false,
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(body)) }))
		_, err := Describe(t.Context(), aws.Config{BaseEndpoint: &server.URL, Credentials: aws.AnonymousCredentials{}}, "us-east-1", "edge")
		server.Close()
		if (err == nil) != whole {
			t.Errorf("%s: got %v", body, err)
		}
	}
}
