resource "google_service_account" "this" {
  for_each = toset(["verify", "invoker", "builder"])

  project    = var.project
  account_id = "${var.name}-${each.key}"
}

locals {
  role_prefix = replace(var.name, "-", "_")
  verifier    = "serviceAccount:${google_service_account.this["verify"].email}"

  # All that is read of a state store. The rest holds the cluster's secrets.
  state_files = ["config", "cluster-completed.spec", "kops-version.txt", "instancegroup/", "pki/ssh/public/admin/"]
  state_stores = {
    for name, url in var.state_stores : name => {
      bucket = regex("^gs://([^/]+)", url)[0]
      folder = trimprefix("${trim(regex("^gs://[^/]+(.*)$", url)[0], "/")}/${name}/", "/")
    }
  }
}

resource "google_project_iam_custom_role" "verify" {
  project = var.project
  role_id = "${local.role_prefix}_verify"
  title   = "fleetward: verify instances"
  permissions = [
    "compute.instanceGroupManagers.get",
    "compute.instanceTemplates.get",
    "compute.instances.get",
    "compute.instances.list",
    "compute.projects.get",
    "compute.subnetworks.get",
  ]
}

resource "google_project_iam_member" "verify" {
  project = var.project
  role    = google_project_iam_custom_role.verify.id
  member  = local.verifier
}

resource "google_project_iam_custom_role" "subnets" {
  for_each = var.network_projects

  project     = each.key
  role_id     = "${local.role_prefix}_subnets_${data.google_project.this.number}"
  title       = "fleetward: read subnets"
  permissions = ["compute.subnetworks.get"]
}

resource "google_project_iam_member" "subnets" {
  for_each = var.network_projects

  project = each.key
  role    = google_project_iam_custom_role.subnets[each.key].id
  member  = local.verifier
}

resource "google_storage_bucket_iam_member" "state" {
  for_each = local.state_stores

  bucket = each.value.bucket
  role   = "roles/storage.objectViewer"
  member = local.verifier

  # Listing is checked on the bucket, and reading on each object.
  condition {
    title = "fleetward reads the spec of ${each.key}"
    expression = join(" || ", concat(
      ["resource.name == \"projects/_/buckets/${each.value.bucket}\""],
      [for file in local.state_files : "resource.name.startsWith(\"projects/_/buckets/${each.value.bucket}/objects/${each.value.folder}${file}\")"],
    ))
  }
}

resource "google_pubsub_topic_iam_member" "findings" {
  project = var.project
  topic   = google_pubsub_topic.this["findings"].name
  role    = "roles/pubsub.publisher"
  member  = local.verifier
}

resource "google_cloud_run_service_iam_member" "invoker" {
  project  = var.project
  location = var.region
  service  = google_cloudfunctions2_function.verify.name
  role     = "roles/run.invoker"
  member   = "serviceAccount:${google_service_account.this["invoker"].email}"
}

resource "google_service_account_iam_member" "push_tokens" {
  service_account_id = google_service_account.this["invoker"].name
  role               = "roles/iam.serviceAccountOpenIdTokenCreator"
  member             = local.pubsub_agent
}

# The builder reads only the copies that Cloud Run functions makes of its source.
resource "google_project_iam_member" "builder" {
  for_each = toset(["roles/artifactregistry.writer", "roles/logging.logWriter", "roles/storage.objectViewer"])

  project = var.project
  role    = each.key
  member  = "serviceAccount:${google_service_account.this["builder"].email}"

  dynamic "condition" {
    for_each = each.key == "roles/storage.objectViewer" ? [1] : []
    content {
      title      = "Only the sources of functions"
      expression = "resource.name.startsWith(\"projects/_/buckets/gcf-v2-\") || resource.name.startsWith(\"projects/_/buckets/run-sources-\")"
    }
  }
}
