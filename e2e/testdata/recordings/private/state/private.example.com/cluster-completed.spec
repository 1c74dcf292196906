apiVersion: kops.k8s.io/v1alpha2
kind: Cluster
metadata:
  creationTimestamp: "2027-01-01T00:03:22Z"
  name: private.example.com
spec:
  additionalPolicies:
    node: '[{"Sid": "Orders", "Effect": "Allow", "Action": ["sqs:SendMessage"], "Resource":
      ["arn:aws:sqs:us-east-1:123456789012:orders"]}, {"Sid": "Orders", "Effect":
      "Allow", "Action": "s3:GetObject", "Resource": "arn:aws:s3:::orders/*"}]'
  api:
    loadBalancer:
      class: Network
      type: Public
  authorization:
    rbac: {}
  channel: none
  cloudConfig:
    awsEBSCSIDriver:
      version: v1.58.0
    manageStorageClasses: true
  cloudControllerManager:
    allocateNodeCIDRs: true
    clusterCIDR: 100.96.0.0/11
    clusterName: private.example.com
    configureCloudRoutes: false
    image: registry.k8s.io/provider-aws/cloud-controller-manager:v1.36.1
    leaderElection:
      leaderElect: true
  cloudLabels:
    team: payments
  cloudProvider: aws
  clusterDNSDomain: cluster.local
  configBase: s3://kops-state/private.example.com
  containerd:
    logLevel: info
    runc:
      version: 1.3.5
    sandboxImage: registry.k8s.io/pause:3.10.1
    version: 2.2.4
  dnsZone: SX29L7ZJPMWAX8KTU175A2
  etcdClusters:
  - backups:
      backupStore: s3://kops-state/private.example.com/backups/etcd/main
    etcdMembers:
    - instanceGroup: control-plane
      name: a
    manager:
      backupRetentionDays: 90
    name: main
    version: 3.6.12
  - backups:
      backupStore: s3://kops-state/private.example.com/backups/etcd/events
    etcdMembers:
    - instanceGroup: control-plane
      name: a
    manager:
      backupRetentionDays: 90
    name: events
    version: 3.6.12
  externalDns:
    provider: dns-controller
  externalPolicies:
    node:
    - arn:aws:iam::123456789012:policy/metrics
  iam:
    allowContainerRegistry: true
    legacy: false
  keyStore: s3://kops-state/private.example.com/pki
  kubeAPIServer:
    allowPrivileged: true
    anonymousAuth: false
    apiAudiences:
    - kubernetes.svc.default
    apiServerCount: 1
    authorizationMode: Node,RBAC
    bindAddress: 0.0.0.0
    enableAdmissionPlugins:
    - DefaultStorageClass
    - DefaultTolerationSeconds
    - LimitRanger
    - MutatingAdmissionWebhook
    - NamespaceLifecycle
    - NodeRestriction
    - ResourceQuota
    - RuntimeClass
    - ServiceAccount
    - ValidatingAdmissionPolicy
    - ValidatingAdmissionWebhook
    etcdServers:
    - https://127.0.0.1:4001
    etcdServersOverrides:
    - /events#https://127.0.0.1:4002
    image: registry.k8s.io/kube-apiserver:v1.35.0
    kubeletPreferredAddressTypes:
    - InternalIP
    - Hostname
    - ExternalIP
    logLevel: 2
    requestheaderAllowedNames:
    - aggregator
    requestheaderExtraHeaderPrefixes:
    - X-Remote-Extra-
    requestheaderGroupHeaders:
    - X-Remote-Group
    requestheaderUsernameHeaders:
    - X-Remote-User
    securePort: 443
    serviceAccountIssuer: https://api.internal.private.example.com
    serviceAccountJWKSURI: https://api.internal.private.example.com/openid/v1/jwks
    serviceClusterIPRange: 100.64.0.0/13
    storageBackend: etcd3
  kubeControllerManager:
    allocateNodeCIDRs: true
    attachDetachReconcileSyncPeriod: 1m0s
    cloudProvider: external
    clusterCIDR: 100.96.0.0/11
    clusterName: private.example.com
    configureCloudRoutes: false
    image: registry.k8s.io/kube-controller-manager:v1.35.0
    leaderElection:
      leaderElect: true
    logLevel: 2
    useServiceAccountCredentials: true
  kubeDNS:
    cacheMaxConcurrent: 150
    cacheMaxSize: 1000
    cpuRequest: 100m
    domain: cluster.local
    memoryLimit: 170Mi
    memoryRequest: 70Mi
    nodeLocalDNS:
      cpuRequest: 25m
      enabled: false
      image: registry.k8s.io/dns/k8s-dns-node-cache:1.26.0
      memoryRequest: 5Mi
    provider: CoreDNS
    serverIP: 100.64.0.10
  kubeProxy:
    clusterCIDR: 100.96.0.0/11
    cpuRequest: 100m
    image: registry.k8s.io/kube-proxy:v1.35.0
    logLevel: 2
  kubeScheduler:
    image: registry.k8s.io/kube-scheduler:v1.35.0
    leaderElection:
      leaderElect: true
    logLevel: 2
  kubelet:
    anonymousAuth: false
    cgroupDriver: systemd
    cgroupRoot: /
    cloudProvider: external
    clusterDNS: 100.64.0.10
    clusterDomain: cluster.local
    enableDebuggingHandlers: true
    evictionHard: memory.available<100Mi,nodefs.available<10%,nodefs.inodesFree<5%,imagefs.available<10%,imagefs.inodesFree<5%
    kubeconfigPath: /var/lib/kubelet/kubeconfig
    logLevel: 2
    podManifestPath: /etc/kubernetes/manifests
    protectKernelDefaults: true
    shutdownGracePeriod: 30s
    shutdownGracePeriodCriticalPods: 10s
  kubernetesApiAccess:
  - 192.0.2.0/24
  kubernetesVersion: 1.35.0
  masterKubelet:
    anonymousAuth: false
    cgroupDriver: systemd
    cgroupRoot: /
    cloudProvider: external
    clusterDNS: 100.64.0.10
    clusterDomain: cluster.local
    enableDebuggingHandlers: true
    evictionHard: memory.available<100Mi,nodefs.available<10%,nodefs.inodesFree<5%,imagefs.available<10%,imagefs.inodesFree<5%
    featureGates:
      ImageVolume: "true"
    kubeconfigPath: /var/lib/kubelet/kubeconfig
    logLevel: 2
    podManifestPath: /etc/kubernetes/manifests
    protectKernelDefaults: true
    shutdownGracePeriod: 30s
    shutdownGracePeriodCriticalPods: 10s
  masterPublicName: api.private.example.com
  networkCIDR: 10.60.0.0/16
  networking:
    cni: {}
  nodeTerminationHandler:
    cpuRequest: 50m
    deleteSQSMsgIfNodeNotFound: false
    enableOutOfServiceTaint: false
    enableRebalanceDraining: false
    enableRebalanceMonitoring: false
    enableScheduledEventDraining: true
    enableSpotInterruptionDraining: true
    enabled: true
    excludeFromLoadBalancers: true
    managedASGTag: aws-node-termination-handler/managed
    memoryRequest: 64Mi
    podTerminationGracePeriod: -1
    prometheusEnable: false
    taintNode: false
    version: v1.25.5
  nonMasqueradeCIDR: 100.64.0.0/10
  podCIDR: 100.96.0.0/11
  secretStore: s3://kops-state/private.example.com/secrets
  serviceClusterIPRange: 100.64.0.0/13
  sshAccess:
  - 192.0.2.0/24
  subnets:
  - cidr: 10.60.64.0/18
    name: main
    type: Private
    zone: us-east-1a
  - cidr: 10.60.0.0/24
    name: utility
    type: Utility
    zone: us-east-1a
  topology:
    bastion:
      bastionPublicName: ssh.private.example.com
    dns:
      type: Private
