package localcloud

import (
	"net/http"
	"strings"
)

// bucketSettings holds CloudTrail's and IAM's name for each setting that bears on who can get at a bucket, by its key in the query.
var bucketSettings = map[string]string{"acl": "Acl", "policy": "Policy", "publicAccessBlock": "PublicAccessBlock"}

// bucketSetting returns the name of the one that a call is about, or "".
func (c Call) bucketSetting() string {
	for key, name := range bucketSettings {
		if _, object := c.object(); c.Service == "s3" && object == "" && c.Params.Has(key) {
			return name
		}
	}
	return ""
}

// bucketRequest spells a call as CloudTrail does: a policy as JSON, and XML under the name of its root.
func bucketRequest(call Call) object {
	bucket, _ := call.object()
	request := object{"bucketName": bucket}
	switch setting := call.bucketSetting(); {
	case strings.HasPrefix(call.Action, verbs[http.MethodDelete]) || len(call.Body) == 0:
	case setting == "Policy":
		request["bucketPolicy"] = fromJSON(call.Body)
	case setting == "Acl":
		request["AccessControlPolicy"] = fromXML(call.Body, oneOrMany)
	default:
		request["PublicAccessBlockConfiguration"] = fromXML(call.Body, oneOrMany)
	}
	return request
}
