// Command include is a CDK app that holds one template, for the CDK to validate.
package main

import (
	"os"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/cloudformationinclude"
)

func main() {
	app := awscdk.NewApp(nil)
	stack := awscdk.NewStack(app, new("edge"), nil)
	cloudformationinclude.NewCfnInclude(stack, new("Export"), &cloudformationinclude.CfnIncludeProps{TemplateFile: &os.Args[1]})
	app.Synth(nil)
}
