package awsapi

import (
	"net/http"

	"github.com/aws/aws-sdk-go-v2/aws"
	"golang.org/x/time/rate"
)

// Paced returns a configuration whose requests, retries included, wait for the limiter.
// A sweep of many clusters would otherwise be throttled at every try.
func Paced(config aws.Config, limiter *rate.Limiter) aws.Config {
	config.HTTPClient = pacedClient{config.HTTPClient, limiter}
	return config
}

type pacedClient struct {
	aws.HTTPClient
	limiter *rate.Limiter
}

func (c pacedClient) Do(request *http.Request) (*http.Response, error) {
	if err := c.limiter.Wait(request.Context()); err != nil {
		return nil, err
	}
	return c.HTTPClient.Do(request)
}
