// Package s3store reads a kOps state store on S3.
package s3store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/fleetward/fleetward/shared/source"
	"github.com/fleetward/fleetward/shared/yamlfile"
)

// Store reads buckets in any region.
type Store struct {
	client  *s3.Client
	regions sync.Map // bucket → region
}

// New returns a Store that uses the caller's credentials.
func New(config aws.Config) *Store {
	return &Store{client: s3.NewFromConfig(config, func(o *s3.Options) {
		o.Region = cmp.Or(o.Region, "us-east-1") // Any region can say where a bucket is.
		o.UsePathStyle = o.BaseEndpoint != nil   // A custom endpoint has no DNS name per bucket.
		o.DisableLogOutputChecksumValidationSkipped = true
	})}
}

// List makes one listing that runs from the first wanted key to the last. It
// is a consistent view, and starts past the etcd backups, which can be many.
func (s *Store) List(ctx context.Context, wanted []string) ([]source.File, error) {
	bucket, first := split(slices.Min(wanted))
	_, last := split(slices.Max(wanted))
	inRegion, err := s.locate(ctx, bucket)
	if err != nil {
		return nil, err
	}
	prefix := first
	for !strings.HasPrefix(last, prefix) {
		prefix = prefix[:len(prefix)-1]
	}
	input := &s3.ListObjectsV2Input{Bucket: &bucket, Prefix: &prefix}
	if len(first) > len(prefix) {
		input.StartAfter = new(first[:len(first)-1])
	}
	var files []source.File
	for pages, past := s3.NewListObjectsV2Paginator(s.client, input), false; pages.HasMorePages() && !past; {
		page, err := pages.NextPage(ctx, inRegion)
		if err != nil {
			return nil, fmt.Errorf("listing s3://%s/%s: %w", bucket, prefix, err)
		}
		for _, object := range page.Contents {
			key := aws.ToString(object.Key)
			past = key > last && !strings.HasPrefix(key, last)
			url := "s3://" + bucket + "/" + key
			folder := url[:strings.LastIndex(url, "/")+1]
			if url != folder && (slices.Contains(wanted, url) || slices.Contains(wanted, folder)) {
				files = append(files, source.File{URL: url, Version: aws.ToString(object.ETag), Modified: aws.ToTime(object.LastModified)})
			}
		}
	}
	return files, nil
}

// Read returns one object.
func (s *Store) Read(ctx context.Context, url string) ([]byte, error) {
	bucket, key := split(url)
	inRegion, err := s.locate(ctx, bucket)
	if err != nil {
		return nil, err
	}
	object, err := s.client.GetObject(ctx, &s3.GetObjectInput{Bucket: &bucket, Key: &key}, inRegion)
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", url, err)
	}
	defer object.Body.Close()
	return yamlfile.ReadAll(url, object.Body)
}

// locate returns the option that sends a call to the bucket's region.
func (s *Store) locate(ctx context.Context, bucket string) (func(*s3.Options), error) {
	kept, _ := s.regions.Load(bucket)
	region, known := kept.(string)
	if !known {
		head, err := s.client.HeadBucket(ctx, &s3.HeadBucketInput{Bucket: &bucket})
		if err == nil {
			region = aws.ToString(head.BucketRegion)
		} else if reply, ok := errors.AsType[*smithyhttp.ResponseError](err); ok && reply.HTTPStatusCode() == http.StatusNotFound {
			return nil, fmt.Errorf("there is no bucket s3://%s: check the state store's URL", bucket)
		} else if ok {
			region = reply.Response.Header.Get("X-Amz-Bucket-Region") // A redirect and a denial carry it too.
		}
		if err != nil && region == "" {
			return nil, fmt.Errorf("finding the region of s3://%s: %w", bucket, err)
		}
		s.regions.Store(bucket, region)
	}
	return func(o *s3.Options) { o.Region = cmp.Or(region, o.Region) }, nil
}

func split(url string) (bucket, key string) {
	bucket, key, _ = strings.Cut(strings.TrimPrefix(url, "s3://"), "/")
	return bucket, key
}
