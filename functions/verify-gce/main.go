// Command verify-gce serves the function that verifies Compute Engine instances. Google's builder
// makes its own main, from the archive of `make gcf-source`; this one is for running it anywhere else.
package main

import (
	"cmp"
	"log"
	"os"

	"github.com/GoogleCloudPlatform/functions-framework-go/funcframework"
	"github.com/GoogleCloudPlatform/functions-framework-go/functions"

	"github.com/fleetward/fleetward/events/gcp/function"
)

func main() {
	functions.HTTP(function.Name, function.New())
	if err := os.Setenv("FUNCTION_TARGET", function.Name); err != nil { // That serves it at every path.
		log.Fatal(err)
	}
	host := ""
	if os.Getenv("LOCAL_ONLY") == "true" {
		host = "127.0.0.1"
	}
	log.Fatal(funcframework.StartHostPort(host, cmp.Or(os.Getenv("PORT"), "8080")))
}
