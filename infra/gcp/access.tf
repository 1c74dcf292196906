# No grant on a project or on a state bucket may have a condition. kOps reads and writes those
# policies at version 1, which Google refuses once they hold one.

resource "google_service_account" "this" {
  for_each = toset(["verify", "invoker", "builder"])

  project    = var.project
  account_id = "${var.name}-${each.key}"
}

locals {
  role_prefix = replace(var.name, "-", "_")
  verifier    = "serviceAccount:${google_service_account.this["verify"].email}"
  builder     = "serviceAccount:${google_service_account.this["builder"].email}"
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

resource "google_project_iam_member" "builder" {
  for_each = toset(["roles/artifactregistry.writer", "roles/logging.logWriter"])

  project = var.project
  role    = each.key
  member  = local.builder
}
