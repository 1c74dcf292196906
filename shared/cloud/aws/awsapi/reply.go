package awsapi

import (
	"bufio"
	"bytes"
	"context"
	"encoding/xml"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"

	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// The SDK decodes an empty body, or any other document, as a reply that lists nothing.
var (
	errEmptyReply   = errors.New("is empty")
	errForeignReply = errors.New("is not AWS's answer to that call")
)

// checkedVerbs are the reads, and the one write that no later read confirms. The reply to a HEAD or a write may be empty.
var checkedVerbs = []string{"BatchGet", "Describe", "Get", "List", "Lookup", "Query", "Scan", "Publish"}

// queryServices speak AWS's Query protocol.
var queryServices = []string{"Auto Scaling", "CloudFormation", "Elastic Load Balancing", "Elastic Load Balancing v2", "IAM", "SNS", "STS"}

// requireOwnReply fails a call whose reply does not begin and end as that operation's does.
func requireOwnReply(stack *middleware.Stack) error {
	if !slices.ContainsFunc(checkedVerbs, func(verb string) bool { return strings.HasPrefix(stack.ID(), verb) }) {
		return nil
	}
	return stack.Deserialize.Add(middleware.DeserializeMiddlewareFunc("RequireOwnReply", checkReply), middleware.After)
}

func checkReply(
	ctx context.Context, in middleware.DeserializeInput, next middleware.DeserializeHandler,
) (middleware.DeserializeOutput, middleware.Metadata, error) {
	out, metadata, err := next.HandleDeserialize(ctx, in)
	response, answered := out.RawResponse.(*smithyhttp.Response)
	if err != nil || !answered || response.StatusCode >= http.StatusMultipleChoices {
		return out, metadata, err
	}
	service, operation := awsmiddleware.GetServiceID(ctx), awsmiddleware.GetOperationName(ctx)
	// A page of instances has megabytes, so only its two ends are held.
	body := &checkedBody{reader: bufio.NewReaderSize(response.Body, endSize), Closer: response.Body}
	if slices.Contains(queryServices, service) { // The other decoders notice a missing end themselves.
		body.wantedEnd = "</" + operation + "Response>"
	}
	response.Body = body
	start, err := body.reader.Peek(endSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return out, metadata, err
	}
	return out, metadata, checkStart(service, operation, response.Header, start)
}

const endSize = 1024

// checkedBody fails where a reply ends early.
type checkedBody struct {
	io.Closer
	reader    *bufio.Reader
	wantedEnd string
	end       []byte
}

func (b *checkedBody) Read(buffer []byte) (int, error) {
	n, err := b.reader.Read(buffer)
	b.end = append(b.end, buffer[max(0, n-endSize):n]...)
	b.end = b.end[max(0, len(b.end)-endSize):]
	if errors.Is(err, io.EOF) && !bytes.HasSuffix(bytes.TrimSpace(b.end), []byte(b.wantedEnd)) {
		b.wantedEnd = "" // The SDK drains the body once more, and would log a second failure.
		return n, io.ErrUnexpectedEOF
	}
	return n, err
}

func checkStart(service, operation string, header http.Header, start []byte) error {
	start = bytes.TrimSpace(start)
	var own bool
	switch elements := firstElements(service, operation); {
	case operation == "GetObject": // An object may hold anything, or nothing.
		own = header.Get("ETag") != ""
	case elements != nil:
		own = opensWith(start, elements)
	default:
		own = bytes.HasPrefix(start, []byte("{"))
	}
	switch {
	case own:
		return nil
	case len(start) == 0:
		return errEmptyReply
	default:
		return errForeignReply
	}
}

// firstElements returns the root of a reply in XML, then any element that must follow. It returns nil for a reply in JSON.
func firstElements(service, operation string) []string {
	switch {
	case slices.Contains(queryServices, service):
		return []string{operation + "Response", operation + "Result"}
	case service == "EC2" || service == "Route 53":
		return []string{operation + "Response"}
	case service == "S3":
		return s3Roots[operation]
	default:
		return nil
	}
}

// s3Roots holds each read of S3 whose reply is XML.
var s3Roots = map[string][]string{
	"GetBucketAcl":         {"AccessControlPolicy"},
	"GetPublicAccessBlock": {"PublicAccessBlockConfiguration"},
	"ListObjectsV2":        {"ListBucketResult"},
}

func opensWith(start []byte, elements []string) bool {
	var seen []string
	decoder := xml.NewDecoder(bytes.NewReader(start))
	for {
		token, err := decoder.RawToken()
		if err != nil {
			break
		}
		if element, opens := token.(xml.StartElement); opens {
			seen = append(seen, element.Name.Local)
		}
	}
	return len(seen) > 0 && seen[0] == elements[0] && slices.Contains(seen, elements[len(elements)-1])
}
