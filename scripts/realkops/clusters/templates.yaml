# All that an instance group can say about its template: a mixed policy, volumes, metadata options, more user data, an image by name.
name: templates.example.com
spec:
  subnets:
    - {name: main, type: Private, zone: us-east-1a, cidr: 10.60.64.0/18}
    - {name: inner, type: Private, zone: us-east-1b, cidr: 10.60.128.0/18}
    - {name: utility, type: Utility, zone: us-east-1a, cidr: 10.60.0.0/24}
    - {name: utility-b, type: Utility, zone: us-east-1b, cidr: 10.60.1.0/24}
  topology:
    bastion: {bastionPublicName: ssh.templates.example.com}
    dns: {type: Private}
groups:
  bastions:
    role: Bastion
    subnets: [utility]
    associatePublicIp: false
    additionalUserData: [{name: motd.sh, type: text/x-shellscript, content: "#!/bin/sh\necho welcome\n"}]
  batch:
    role: Node
    subnets: []
    rootVolumeEncryption: false
    instanceMetadata: {httpTokens: optional, httpPutResponseHopLimit: 3}
  workers:
    role: Node
    subnets: [inner]
    image: 123456789012/node
    compressUserData: true
    mixedInstancesPolicy: {instances: [t3.medium, t3.large], onDemandAboveBase: 100} # moto rounds half an instance down to none.
    rootVolumeEncryption: true
    rootVolumeEncryptionKey: alias/roots
    volumes:
      - {device: /dev/xvdd, size: 20, key: alias/data}
      - {device: /dev/xvde, size: 20, encrypted: false}
    additionalUserData:
      - {name: agent.sh, type: text/x-shellscript, content: "#!/bin/sh\necho agent\n"}
      - {name: packages, type: text/cloud-config, content: "packages: [jq]"}
