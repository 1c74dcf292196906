package gcenode

// resourceType is what findings call an instance.
const resourceType = "instance"
