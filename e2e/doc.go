// Package e2e tests the real binaries, through the real SDKs, against the local cloud.
package e2e
