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

func TestAnUpdateThatCannotBeReadHasNotEnded(t *testing.T) {
	for name, row := range map[string]struct {
		status           int
		body             string
		underWay, failed bool
	}{
		"in progress": {http.StatusOK, `{"update": {"status": "InProgress"}}`, true, false},
		"ended":       {http.StatusOK, `{"update": {"status": "Successful"}}`, false, false},
		"unknown":     {http.StatusNotFound, `{"__type": "ResourceNotFoundException"}`, false, false},
		"denied":      {http.StatusForbidden, `{"__type": "AccessDeniedException"}`, false, true},
		"empty":       {http.StatusOK, `{}`, false, true},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(row.status)
			_, _ = w.Write([]byte(row.body))
		}))
		c := Cluster{Name: "edge", AWS: aws.Config{Region: "us-east-1", BaseEndpoint: &server.URL, Credentials: aws.AnonymousCredentials{}}}
		underWay, err := c.IsUnderWay(t.Context(), "update")
		server.Close()
		if underWay != row.underWay || (err != nil) != row.failed {
			t.Errorf("%s: got %t, %v", name, underWay, err)
		}
	}
}
