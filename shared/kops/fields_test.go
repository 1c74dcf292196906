package kops_test

import (
	"reflect"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
	"github.com/fleetward/fleetward/shared/kops"
)

// These lists come from kOps's API types and its models for AWS and Google Cloud. Paths start inside spec,
// and 0 stands for any item of a list. `make conformance` fails when a release of kOps has a field that they lack.

// readField bears on a guarded resource or on how nodes are launched. Its sample, in YAML, must change the typed cluster.
type readField struct{ path, sample, decides string }

// unreadFields are left for one reason.
type unreadFields struct{ reason, paths string }

const policyARN = "arn:aws:iam::123456789012:policy/other"

var readOfCluster = []readField{
	{"additionalPolicies", `{bastion: '[{"Effect": "Allow", "Action": "s3:ListBucket", "Resource": "*"}]'}`, "the additional. policies"},
	{"api.dns", "{}", "whether kOps adds a load balancer of its own accord"},
	{"api.loadBalancer.additionalSecurityGroups", "[sg-1]", "which groups an API server may have"},
	{"api.loadBalancer.class", "Classic", "whether the API's load balancer is supported"},
	{"api.loadBalancer.securityGroupOverride", "sg-1", "which group admits the API's sources"},
	{"api.loadBalancer.sslCertificate", "arn:aws:acm:us-east-1:123456789012:certificate/a", "the API's listeners"},
	{"api.loadBalancer.sslPolicy", "ELBSecurityPolicy-TLS-1-2-2017-01", "the API's listeners"},
	{"api.loadBalancer.type", "Internal", "the scheme of the API's load balancer"},
	{"api.loadBalancer.useForInternalApi", "true", "the API's DNS records"},
	{"kubernetesApiAccess", "[192.0.2.0/24]", "who may reach the API"},
	{"masterPublicName", "kubernetes.example.com", "the API's DNS records"},
	{"networking", "{calico: {}}", "the rules from the nodes to the control plane"},
	{"cloudConfig.elbSecurityGroup", "sg-1", "a rule that the cloud controller puts on the machines"},
	{"cloudConfig.gceServiceAccount", "all@p.iam.gserviceaccount.com", "the instances' service account"},
	{"cloudConfig.spotinstOrientation", "cost", "whether Spotinst may launch nodes"},
	{"cloudConfig.spotinstProduct", "Linux/UNIX", "whether Spotinst may launch nodes"},
	{"cloudConfig.useIPBasedNodeNames", "true", "what a Node is called"},
	{"cloudLabels", "{other: label}", "every resource's tags, and some labels of Nodes"},
	{"cloudProvider", "gce", "everything"},
	{"configBase", "s3://other/place", "where the applied spec is"},
	{"dnsZone", "Z123", "the zone of the bastion's records"},
	{"etcdClusters", "[{backups: {backupStore: s3://other/backups}}]", "where the control plane's own policy lets it write"},
	{"externalPolicies", "{bastion: [" + policyARN + "]}", "the attached policies"},
	{"iam.allowContainerRegistry", "false", "the roles' own policies"},
	{"iam.serviceAccountExternalPermissions", "[{name: a, namespace: b}]", "the roles of the user's service accounts"},
	{"iam.useServiceAccountExternalPermissions", "false", "whether the add-ons have roles"},
	{"serviceAccountIssuerDiscovery", "{enableAWSOIDCProvider: true}", "the OIDC provider"},
	{"kubeAPIServer.serviceAccountIssuer", "https://issuer.example.com", "the provider that service accounts' roles trust"},
	{"awsLoadBalancerController", "{enabled: true}", "whether that add-on has a role"},
	{"certManager", "{enabled: true, hostedZoneIDs: [Z1]}", "whether that add-on has a role"},
	{"cloudConfig.awsEBSCSIDriver", "{managed: false}", "whether that add-on has a role"},
	{"clusterAutoscaler", "{enabled: true}", "whether that add-on has a role"},
	{"externalDns", "{provider: external-dns}", "which add-on has a role for DNS"},
	{"karpenter.enabled", "true", "whether that add-on has a role"},
	{"networking", "{kuberouter: {}}", "whether kube-router has a role"},
	{"nodeTerminationHandler", "{enabled: false}", "whether that add-on has a role"},
	{"iam.permissionsBoundary", policyARN, "the roles' boundary"},
	{"karpenter.image", "karpenter/controller:v0.31.3", "the tags and subnets of Karpenter's nodes"},
	{"keyStore", "s3://other/keys", "where the public key is"},
	{"kubeAPIServer.serviceNodePortRange", "1-32767", "whether the rule for node ports holds tcp 22"},
	{"kubelet.nodeLabels", "{a: b}", "which role labels a Node may have"},
	{"masterKubelet.nodeLabels", "{a: b}", "which role labels a Node may have"},
	{"networkID", "vpc-1", "the VPC"},
	{"nodePortAccess", "[203.0.113.0/24]", "the sources of the rule for node ports"},
	{"project", "other", "the Google Cloud project"},
	{"secretStore", "s3://other/secrets", "what the control plane's own policy lets it read"},
	{"sshAccess", "[pl-1]", "the sources of SSH"},
	{"sshKeyName", "other", "the key pair"},
	{"subnets.0.cidr", "10.41.0.0/24", "which subnet it is, and where health checks come from"},
	{"subnets.0.id", "subnet-1", "which subnet it is"},
	{"subnets.0.ipv6CIDR", "/64#1", "which subnet it is, and whether the load balancer has IPv6"},
	{"subnets.0.name", "other", "which instance groups use it"},
	{"subnets.0.region", "other", "the subnet on Google Cloud"},
	{"subnets.0.type", "Public", "whether the load balancer may be in it"},
	{"subnets.0.zone", "us-east-1c", "the region, and the load balancer's zones"},
	{"topology.bastion.bastionPublicName", "other.example.com", "the bastion's records"},
	{"topology.bastion.loadBalancer.additionalSecurityGroups", "[sg-1]", "the load balancer's groups"},
	{"topology.bastion.loadBalancer.type", "Internal", "the load balancer's scheme and subnets"},
	{"topology.dns.type", "None", "which zone is meant, and whether there are records"},
	{"warmPool", "{minSize: 1}", "how long an instance may take to join"},
}

var unreadOfCluster = []unreadFields{
	{
		"They give nobody a way to the API.",
		`masterInternalName additionalSans api.loadBalancer.idleTimeoutSeconds api.loadBalancer.crossZoneLoadBalancing
		api.loadBalancer.subnets api.loadBalancer.accessLog`,
	},
	{
		"The rules of the controllers that they set up are known by what holds their source, or by their description.",
		"cloudControllerManager cloudConfig.disableSecurityGroupIngress cloudConfig.nlbSecurityGroupMode",
	},
	{
		"They change only the main policy, which is pinned beside kOps. From a manifest, additionalPolicies gives what they need.",
		"iam.legacy encryptionConfig containerd snapshotController",
	},
	{"On AWS they decide no rule. On Google Cloud they are read, as firewall_test.go shows.", "nonMasqueradeCIDR podCIDR"},
	{"It hands pods the roles that other fields make.", "podIdentityWebhook"},
	{
		"The live network is read instead.",
		"networkCIDR additionalNetworkCIDRs DisableSubnetTags subnets.0.egress subnets.0.publicIP subnets.0.additionalRoutes",
	},
	{"A network load balancer has no use for it.", "topology.bastion.idleTimeoutSeconds"},
	{"kOps no longer acts on them.", "topology.masters topology.nodes configStore nodeAuthorization docker containerRuntime"},
	{
		"They never reach an instance template on Google Cloud, or are for other clouds.",
		`cloudConfig.multizone cloudConfig.nodeTags cloudConfig.nodeInstancePrefix cloudConfig.openstack cloudConfig.azure
		cloudConfig.vSphereUsername cloudConfig.vSpherePassword cloudConfig.vSphereServer cloudConfig.vSphereDatacenter
		cloudConfig.vSphereResourcePool cloudConfig.vSphereDatastore cloudConfig.vSphereCoreDNSServer`,
	},
	{
		"They set up what runs inside the nodes, or how kOps itself works.",
		`addons assets authentication authorization channel clusterDNSDomain dnsControllerGossipConfig egressProxy fileAssets gossipConfig
		hooks isolateMasters kubeControllerManager kubeDNS kubeProxy kubeScheduler kubernetesVersion metricsServer nodeProblemDetector ntp
		packages rollingUpdate serviceClusterIPRange sysctlParameters target updatePolicy useHostCertificates
		cloudConfig.manageStorageClasses cloudConfig.nodeIPFamilies cloudConfig.gceUseStartupScript cloudConfig.gcpPDCSIDriver`,
	},
}

var readOfGroup = []readField{
	{"additionalUserData", "[{name: a, type: text/x-shellscript, content: b}]", "its template's user data"},
	{"associatePublicIp", "false", "its template's public address"},
	{"image", "ami-1", "its template's image"},
	{"instanceMetadata", "{httpTokens: optional}", "its template's metadata options"},
	{"rootVolumeEncryption", "false", "its template's root volume"},
	{"rootVolumeEncryptionKey", "[odd]", "its template's root volume, where encryption is stated"},
	{"volumes", "[{device: /dev/xvdd}]", "its template's other volumes"},
	{"additionalSecurityGroups", "[sg-1]", "which groups its instances may have"},
	{"cloudLabels", "{k8s.io/cluster-autoscaler/node-template/label/a: b}", "which role labels its Nodes may have"},
	{"iam.profile", "arn:aws:iam::123456789012:instance-profile/own", "its profile, and whether the role's is needed"},
	{"kubelet.nodeLabels", "{a: b}", "which role labels its Nodes may have"},
	{"manager", "Karpenter", "what launches its instances"},
	{"minSize", "0", "whether it may be empty"},
	{"nodeLabels", "{a: b}", "which role labels its Nodes may have"},
	{"role", "APIServer", "its names, role, groups and rules"},
	{"securityGroupOverride", "sg-1", "which group gets its role's rules"},
	{"subnets", "[private-b]", "where its instances may be, and the load balancer's subnets"},
	{"warmPool", "{minSize: 1}", "how long an instance may take to join"},
	{"zones", "[europe-west1-b]", "where its managed instance groups may be"},
}

var unreadOfGroup = []unreadFields{
	{
		"They say how many members there are, and when. The live group says which.",
		`autoscale autoscalePriority capacityRebalance gcpProvisioningModel instanceInterruptionBehavior instanceProtection
		maxInstanceLifetime maxPrice maxSize mixedInstancesPolicy rollingUpdate spotDurationInMinutes suspendProcesses`,
	},
	{"Other target groups on a bastion's Auto Scaling group are left.", "externalLoadBalancers"},
	{
		"They are in the launch template, and let nobody in.",
		`compressUserData cpuCredits detailedInstanceMonitoring guestAccelerators machineType rootVolumeDeleteOnTermination
		rootVolumeIops rootVolumeOptimization rootVolumeSize rootVolumeThroughput rootVolumeType tenancy`,
	},
	{"They set up what runs inside the nodes.", "containerd fileAssets hooks packages sysctlParameters taints updatePolicy volumeMounts"},
}

// The example's first document is the Cluster, and its last the workers.
var objects = []struct {
	kind     string
	document int
	read     []readField
	unread   []unreadFields
}{{"clusters", 0, readOfCluster, unreadOfCluster}, {"instancegroups", 3, readOfGroup, unreadOfGroup}}

// withField parses the example, with one field of one document set.
func withField(t *testing.T, document int, path, sample string) (*kops.Cluster, error) {
	// The range of node ports matters only with a source.
	// So does a TLS policy with a certificate, and an add-on where add-ons have roles.
	documents := strings.Split(strings.NewReplacer(
		"  sshAccess:", "  nodePortAccess: [192.0.2.0/24]\n  sshAccess:",
		"api: {dns: {}}", "api: {loadBalancer: {sslCertificate: 'arn:'}}",
		"  iam:\n", "  iam:\n    useServiceAccountExternalPermissions: true\n",
	).Replace(example(t)), "\n---\n")
	var object map[string]any
	var value any
	Check(t, yaml.Unmarshal([]byte(documents[document]), &object))
	Check(t, yaml.Unmarshal([]byte(sample), &value))
	set(object, strings.Split("spec."+path, "."), value)
	documents[document] = string(Must(yaml.Marshal(object))(t))
	return ParseManifest("m.yaml", []byte(strings.Join(documents, "\n---\n")))
}

func set(object map[string]any, path []string, value any) {
	switch inner, _ := object[path[0]].(map[string]any); {
	case len(path) == 1:
		object[path[0]] = value
	case path[1] == "0":
		set(object[path[0]].([]any)[0].(map[string]any), path[2:], value)
	case inner == nil:
		object[path[0]] = map[string]any{}
		set(object, path, value)
	default:
		set(inner, path[1:], value)
	}
}

func TestEveryFieldIsReadOrLeftForAReason(t *testing.T) {
	plain := Must(withField(t, 0, "noSuchField", "1"))(t)
	for _, object := range objects {
		for _, field := range object.read {
			got, err := withField(t, object.document, field.path, field.sample)
			// Another cloud needs other fields too, so a refusal shows that one to be read.
			if (err != nil) != (field.path == "cloudProvider") || reflect.DeepEqual(got, plain) {
				t.Errorf("%s decides %s, but is not read: %v", field.path, field.decides, err)
			}
		}
		for _, fields := range object.unread {
			for path := range strings.FieldsSeq(fields.paths) {
				if got, err := withField(t, object.document, path, "[{odd: value}]"); err != nil || !reflect.DeepEqual(got, plain) {
					t.Errorf("%s is listed as left (%s), but is read: %v", path, fields.reason, err)
				}
			}
		}
	}
}
