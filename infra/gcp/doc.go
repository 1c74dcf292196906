// Package gcp is an OpenTofu module. Its only Go code is the module's tests.
package gcp
