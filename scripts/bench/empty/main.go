// Command empty is a Lambda function that does nothing, to measure the others' starts against.
package main

import "github.com/aws/aws-lambda-go/lambda"

func main() { lambda.Start(func() {}) }
