package localcloud

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
)

const (
	dataParam  = "LaunchTemplateData."
	mixedParam = "MixedInstancesPolicy."
)

// versionKey names a version of a launch template.
type versionKey struct{ id, number string }

// versionState is what moto does not keep of one.
type versionState struct {
	data    url.Values
	deleted bool
}

func (c *Cloud) version(id, number string) versionState {
	stored, _ := c.versions.Load(versionKey{id, number})
	state, _ := stored.(versionState)
	return state
}

func paramsUnder(form url.Values, prefix string) url.Values {
	under := maps.Clone(form)
	maps.DeleteFunc(under, func(name string, _ []string) bool { return !strings.HasPrefix(name, prefix) })
	return under
}

// describeVersion asks about one version of the template that the call names.
func (e *exchange) describeVersion(number string) (reply, error) {
	by := "LaunchTemplateId"
	if !e.Params.Has(by) {
		by = "LaunchTemplateName"
	}
	return e.ask("DescribeLaunchTemplateVersions", by, e.Params.Get(by), "LaunchTemplateVersion.1", number)
}

// inheritFromSource: moto ignores SourceVersion, from which EC2 takes each field that the call leaves out.
func inheritFromSource(e *exchange) (reply, error) {
	if number := e.Params.Get("SourceVersion"); number != "" {
		source, err := e.describeVersion(number)
		if err != nil || !source.ok() {
			return source, err
		}
		given := paramsUnder(e.Params, dataParam)
		for name, value := range e.version(element(source.body, "launchTemplateId"), element(source.body, "versionNumber")).data {
			field, _, _ := strings.Cut(strings.TrimPrefix(name, dataParam), ".")
			if !given.Has(dataParam+field) && len(paramsUnder(given, dataParam+field+".")) == 0 {
				e.Params[name] = value
			}
		}
	}
	answer, err := e.send()
	made := versionKey{element(answer.body, "launchTemplateId"), element(answer.body, "versionNumber")}
	if e.Action == "CreateLaunchTemplate" {
		made.number = "1"
	}
	e.versions.Store(made, versionState{data: paramsUnder(e.Params, dataParam)})
	return answer, err
}

// deleteVersions and hideDeletedVersions: moto cannot delete one.
func deleteVersions(e *exchange) (reply, error) {
	body := []byte("<DeleteLaunchTemplateVersionsResponse><successfullyDeletedLaunchTemplateVersionSet>")
	for _, number := range paramsUnder(e.Params, "LaunchTemplateVersion.") {
		found, err := e.describeVersion(number[0])
		if err != nil || !found.ok() {
			return found, err
		}
		if element(found.body, "defaultVersion") == "true" {
			return refuse(e.Call, 0, "InvalidParameterValue", "The default version cannot be deleted."), nil
		}
		id := element(found.body, "launchTemplateId")
		e.versions.Store(versionKey{id, number[0]}, versionState{deleted: true})
		body = fmt.Appendf(body, "<item><launchTemplateId>%s</launchTemplateId><launchTemplateName>%s</launchTemplateName>"+
			"<versionNumber>%s</versionNumber></item>", id, element(found.body, "launchTemplateName"), number[0])
	}
	body = append(body, "</successfullyDeletedLaunchTemplateVersionSet></DeleteLaunchTemplateVersionsResponse>"...)
	return reply{status: http.StatusOK, header: http.Header{"Content-Type": {"text/xml"}}, body: body}, nil
}

func hideDeletedVersions(e *exchange) (reply, error) {
	answer, err := e.send()
	if err != nil || !answer.ok() {
		return answer, err
	}
	var listing struct {
		Versions []struct {
			ID     string `xml:"launchTemplateId"`
			Number int    `xml:"versionNumber"`
			Text   []byte `xml:",innerxml"`
		} `xml:"launchTemplateVersionSet>item"`
	}
	err = xml.Unmarshal(answer.body, &listing)
	for _, v := range listing.Versions {
		isDeleted := func(number int) bool { return e.version(v.ID, strconv.Itoa(number)).deleted }
		switch asked := e.Params.Get("LaunchTemplateVersion.1"); {
		case !isDeleted(v.Number):
		case asked == "$Latest":
			for isDeleted(v.Number) {
				v.Number--
			}
			return e.describeVersion(strconv.Itoa(v.Number))
		case asked != "":
			return refuse(e.Call, 0, "InvalidLaunchTemplateId.VersionNotFound", "That version does not exist."), nil
		default:
			answer.body = bytes.Replace(answer.body, fmt.Appendf(nil, "<item>%s</item>", v.Text), nil, 1)
		}
	}
	return answer, err
}

// keepMixedPolicy: moto's update drops a mixed instances policy that it is not given.
func keepMixedPolicy(e *exchange) (reply, error) {
	name := e.Params.Get("AutoScalingGroupName")
	keepsTemplate := len(paramsUnder(e.Params, mixedParam))+len(paramsUnder(e.Params, "Launch")) == 0
	if kept, known := e.mixedPolicies.Load(name); known && keepsTemplate {
		maps.Copy(e.Params, kept.(url.Values))
	}
	answer, err := e.send()
	if answer.ok() {
		e.mixedPolicies.Store(name, paramsUnder(e.Params, mixedParam))
	}
	return answer, err
}
